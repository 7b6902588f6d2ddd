"""`Run`: everything that a scenario can do. Each method hands over to the package that does the work."""

from __future__ import annotations

import functools
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from proofkit._cell.observations import UNSET
from proofkit._cell.parts import CellParts
from proofkit._cell.suite_pages import suite_pages
from proofkit._errors import UsageError
from proofkit._evidence.events import Window
from proofkit._evidence.stored import write_atomically
from proofkit._processes import wait
from proofkit._scenario import require
from proofkit._scenario.marks import marked
from proofkit._secrets import MIN_SECRET_LENGTH
from proofkit._servers.databases import Database, start_postgres, start_redis
from proofkit._servers.server import Server, server_headers

if TYPE_CHECKING:
    from playwright.sync_api import Locator, Page

    from proofkit._agents.agent import Agent
    from proofkit._cell.observed import Observed
    from proofkit._cell.tests import Suites
    from proofkit._faults.links import LinkEndpoint
    from proofkit._processes.endpoint import Endpoint
    from proofkit._requests.spelling import Scalar
    from proofkit._scenario.command import Command, Word
    from proofkit._scenario.fault import Fault, Tap
    from proofkit._scenario.proof import Proof
    from proofkit._scenario.turns import Turn
    from proofkit._servers.command import Completed
    from proofkit._servers.readiness import Ready
    from proofkit._standins.standins import StandIn

T = TypeVar("T")

_WINDOW_STEP = 1  # seconds between looks at whether the cell has broken; each is a round trip to the browser


class Run:
    """One cell, as its scenario sees it: the defect count, but never the side."""

    def __init__(self, parts: CellParts, observe: Callable[[Proof, int, tuple[str, ...]], Observed]) -> None:
        self._parts, self._observe = parts, observe

    @functools.cached_property
    def _suites(self) -> Suites:
        from proofkit._cell.tests import Suites  # only a cell with a suite pays for it

        return Suites(self._parts)

    @property
    def defects(self) -> int:
        """This cell's defect count: 0 in a control."""
        return self._parts.job.defects

    @property
    def checkout(self) -> Path:
        """This cell's own copy of its side's built checkout."""
        return self._parts.job.checkout

    @property
    def scratch(self) -> Path:
        """This cell's private folder."""
        return self._parts.scratch

    # Programs

    @marked("start")
    def server(
        self,
        name: str,
        command: Command,
        *,
        ready: Ready = "/",
        env: Mapping[str, Word] | None = None,
        inherit: Iterable[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        port: int | None = None,
        headers: Mapping[str, Scalar] | None = None,
        timeout: float = 60,
        may_exit: bool = False,
        external: bool = False,
    ) -> Server:
        """Start a server, and return it once it is ready."""
        return self._parts.programs.server(
            name,
            command,
            ready=ready,
            env=env,
            inherit=inherit,
            cwd=cwd,
            port=port,
            headers=headers,
            timeout=timeout,
            may_exit=may_exit,
            external=external,
        )

    @marked("start")
    def postgres(self, name: str = "postgres") -> Database:
        """Start an empty PostgreSQL for this cell. Its `env` holds DATABASE_URL and the PG* variables."""
        return start_postgres(self._parts.programs, self._parts.journal, self.scratch, name)

    @marked("start")
    def redis(self, name: str = "redis") -> Database:
        """Start an empty Redis for this cell. Its `env` holds REDIS_URL, REDIS_HOST and REDIS_PORT."""
        return start_redis(self._parts.programs, name)

    @marked("command")
    def command(
        self,
        command: Command,
        *,
        env: Mapping[str, Word] | None = None,
        inherit: Iterable[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        timeout: float = 60,
        expect: int | None = 0,
        faults: bool = False,
        may_hang: bool = False,
    ) -> Completed:
        """Run a program once. An exit code other than `expect` breaks the cell, as does a hang unless `may_hang`."""
        return self._parts.programs.command(
            command, env=env, inherit=inherit, cwd=cwd, timeout=timeout, expect=expect, faults=faults, may_hang=may_hang
        )

    @marked("tests")
    def tests(
        self, command: Command, *, bug: Mapping[str, str] | None = None, env: Mapping[str, Word] | None = None
    ) -> None:
        """Run head's tests under the faults, each as a check. `bug` maps a test to text that base's failure holds."""
        with suite_pages(self._parts):
            self._suites.run(command, bug, env)

    def defer(self, command: Command) -> None:
        """Have a command run when the cell ends, however it ends."""
        self._parts.programs.defer(command)

    def port(self) -> int:
        """A free port, reserved for this cell."""
        return self._parts.ports.reserve()

    def write(self, path: str | os.PathLike[str], content: str | bytes) -> Path:
        """Write a file under `scratch`, atomically and with any folders that it needs."""
        if not isinstance(path, str | os.PathLike):
            require.refuse("write's path", "a string or a path", path)
        if not isinstance(content, str | bytes):
            require.refuse("write's content", "a string or bytes (for JSON, use json.dumps)", content)
        file = (self.scratch / path).resolve()
        if self.scratch not in file.parents or file.is_relative_to(self._parts.journal.folder):
            raise UsageError(f"run.write writes only under run.scratch, and {path} leads elsewhere.")
        write_atomically(file, content.encode() if isinstance(content, str) else content)
        return file

    # Secrets

    def secret(self, name: str, value: str | None = None) -> str:
        """Register `value` as a secret, or make a random one. It is redacted from all evidence."""
        require.name("A secret's name", name)
        value = secrets.token_hex(16) if value is None else value
        # Neither message shows the value: it is meant to be a secret, and could not be redacted.
        if not isinstance(value, str):
            raise UsageError(f"The secret {name!r} must be a string, not {type(value).__name__}.")
        if len(value.strip()) < MIN_SECRET_LENGTH:
            raise UsageError(
                f"The secret {name!r} has under {MIN_SECRET_LENGTH} characters, and redacting it would rewrite ids "
                "and ordinary words. Use a longer one."
            )
        self._parts.journal.add_secret(name, value)
        return value

    @marked("look")
    def cookie(self, page: Page, name: str) -> str:
        """The value of one of the page's cookies, which becomes a secret."""
        return self._parts.browser.cookie(page, name)

    @marked("look")
    def stored(self, page: Page, key: str) -> str:
        """A value in the page's local or session storage, which becomes a secret."""
        return self._parts.browser.stored(page, key)

    @marked("look")
    def tapped(self, tap: Tap, *, timeout: float = 30) -> Any:
        """The latest value that the tapped function returned, which is a secret."""
        return self._parts.injector.tapped(tap, timeout=timeout, sleep=self._parts.sleep)

    # Faults

    def arm(self, fault: Fault | None = None) -> None:
        """Start counting a fault's calls afresh. None means every fault."""
        self._parts.injector.arm(fault)

    def disarm(self, fault: Fault | None = None) -> None:
        """Stop counting a fault's calls, so that none fires. None means every fault."""
        self._parts.injector.disarm(fault)

    def release(self, fault: Fault) -> None:
        """Free the calls that a `Hold` is keeping, now and later."""
        self._parts.injector.release(fault)

    def fired(self, fault: Fault | None = None) -> int:
        """The firings since the last arming."""
        return self._parts.injector.fired(fault)

    @marked("wait")
    def wait_fired(self, fault: Fault | None = None, *, times: int = 1, timeout: float = 30) -> bool:
        """Wait for firings, and return whether they came. In a control it returns True at once."""
        return self._parts.injector.wait_fired(fault, times=times, timeout=timeout, sleep=self._parts.sleep)

    # Races

    @marked("delegates")
    def together(self, *actions: Callable[[], T]) -> list[T]:
        """Run actions that may overlap, in an order of proofkit's choice. Returns their results in the order given."""
        return self._parts.together.run(actions)

    # What the app talks to

    def link(self, name: str, to: Server | Endpoint | str) -> LinkEndpoint:
        """A loopback proxy in front of a server or URL, on which `Link` faults fire."""
        url = getattr(to, "url", to)
        if not isinstance(url, str):
            require.refuse("What a link leads to", "a Server or a URL", to)
        return self._parts.opened(name, self._parts.injector.link(name, url))

    def standin(
        self, name: str, har: str | os.PathLike[str], *, host: str | None = None, learn: bool = False
    ) -> StandIn:
        """Serve the API that a HAR file recorded. `host` picks one of its hosts; `learn` also answers new requests."""
        return self._parts.opened(name, self._parts.standins.open(name, har, host=host, learn=learn))

    def agent(self, name: str, turns: Iterable[Turn]) -> Agent:
        """An agent that replays `turns`, over ACP and the model APIs."""
        return self._parts.agents.agent(name, turns)

    # The browser

    def page(
        self,
        server: Server | Endpoint | None = None,
        *,
        viewport: tuple[int, int] = (1280, 800),
        theme: Literal["light", "dark"] = "light",
        device: str | None = None,
        allow: Iterable[str] = (),
        context: Mapping[str, Any] | None = None,
    ) -> Page:
        """A Playwright page in a fresh context, with the server as its base URL."""
        if server is not None and not hasattr(server, "url"):
            require.refuse("A page's server", "what run.server or run.link returned", server)
        return self._parts.browser.page(
            server.url if server else None,
            server_headers(server) if isinstance(server, Server) else {},
            viewport=viewport,
            theme=theme,
            device=device,
            allow=allow,
            context=context,
        )

    def still(
        self,
        name: str,
        page: Page,
        *,
        mask: Sequence[str | Locator] = (),
        element: str | Locator | None = None,
        full_page: bool = False,
        timeout: float = 10,
    ) -> None:
        """Take a byte-stable PNG."""
        self._parts.browser.still(name, page, mask=mask, element=element, full_page=full_page, timeout=timeout)

    def recording(self, name: str, page: Page) -> AbstractContextManager[None]:
        """Record exactly this block. In a control the block runs, but no video is made."""
        return self._parts.browser.recording(name, page, video=not self._parts.control)

    # Observing

    @marked("wait")
    def window(self, seconds: float) -> None:
        """Let the app run for a fixed time. Both sides must get the same windows."""
        self._parts.journal.add(Window(seconds=require.seconds("A window", seconds), at=self._parts.journal.now()))
        with self._parts.stalls.window():
            end = time.monotonic() + seconds
            while (left := end - time.monotonic()) > 0:
                self._parts.sleep(min(left, _WINDOW_STEP))

    @marked("delegates")
    def until(self, condition: Callable[[], object], *, timeout: float) -> bool:
        """Poll `condition`, and return whether it came true in time."""
        if not callable(condition):
            require.refuse("until's condition", "a function, such as `lambda: …`", condition)
        return wait.until(condition, require.seconds("until's timeout", timeout), sleep=self._parts.sleep)

    @marked("delegates")
    def observe(self, happy_path: Proof, *, repeats: int = 0, tests: Iterable[str] = (), twice: str = "") -> Observed:
        """Run another proof's scenario under this one's faults, and return what came of it instead of judging it.

        A request that fails is then sent `repeats` more times while the faults last. `tests` narrows its suite.
        `twice` names a step, such as "POST /orders", whose request is sent twice together, as by a double click.
        """
        only = tuple(require.text("each of tests", name) for name in require.items("tests", tests))
        self._parts.together.twice = twice and require.text("twice", twice)
        if twice:  # only the tracker knows the steps' names
            sys.setprofile(self._parts.steps.notice)
        return self._observe(happy_path, require.integer("repeats", repeats), only)

    def check(self, name: str, actual: Any, *, equals: Any = True, bug: Any = UNSET) -> None:
        """Record a comparison of JSON values. `bug` is what base must show. A mismatch does not raise."""
        self._parts.observations.check(name, actual, equals, bug)

    def note(self, name: str, value: Any) -> None:
        """Record a JSON value to show side by side, with no effect on the verdict."""
        self._parts.observations.note(name, value)
