"""One run of the server, a lease to its users: its folders, its secrets, and the calls that are under way."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import anyio
from attrs import define

from proofkit._builds.git import repository_root
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import store
from proofkit._mcp.options import ServerOptions
from proofkit._secrets import Secret, environment_secrets


class McpSession:
    def __init__(
        self, options: ServerOptions, scratch: Path, *, bearer: str | None = None, port: int | None = None
    ) -> None:
        self.options = options
        self.scratch = scratch
        self.bearer = bearer
        self.own_ports = (port,) if port else ()
        self.secrets = [*([Secret("bearer", bearer)] if bearer else []), *environment_secrets()]
        self.evidence: list[Path] = []  # the folders that can be published
        self.ended: str | None = None  # why
        self._calls: dict[anyio.CancelScope, anyio.Event] = {}
        self._named_out = options.out and store.new_folder(options.out, options.repo).resolve()

    @cached_property
    def root(self) -> Path:
        try:
            return repository_root(self.options.repo)
        except UsageError:  # captures need no repository
            return self.options.repo

    @cached_property
    def out(self) -> Path:
        """A default folder is made on first use, since most sessions of an agent capture nothing."""
        return self._named_out or store.new_folder(None, self.root)

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Cut the block short, with an error for the agent, if the session ends."""
        if not self.ended:
            with anyio.CancelScope() as scope:
                self._calls[scope] = anyio.Event()
                try:
                    yield
                    return
                finally:
                    self._calls.pop(scope).set()
        raise ProofkitError(f"The lease has ended: {self.ended}. Ask the operator to start `proofkit mcp` again.")

    async def end(self, why: str) -> None:
        """Return once every call has cleaned up after itself."""
        self.ended = why
        for scope in self._calls:
            scope.cancel()
        for finished in list(self._calls.values()):
            await finished.wait()


@define
class Allowance:
    """How often a session may do one thing. What fails counts too."""

    what: str
    most: int
    used: int = 0

    @property
    def left(self) -> int:
        return self.most - self.used

    def spend(self) -> int:
        """The number of this use, from 1."""
        if not self.left:
            raise ProofkitError(
                f"This lease's {self.most} {self.what} are used up. Ask the operator to start `proofkit mcp` again."
            )
        self.used += 1
        return self.used
