"""`proofkit.run`: the arguments of `proofkit run`, for a Python program."""

import functools
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from proofkit._browser.find import find_browser
from proofkit._builds.sides import resolve
from proofkit._disks import os_errors_explained
from proofkit._engine.background import FrontEnd
from proofkit._engine.request import Invocation, Options, PathLike, Shard, as_folder, as_path, as_paths
from proofkit._engine.result import Result
from proofkit._engine.run import prove
from proofkit._errors import ProofkitError
from proofkit._scenario import require
from proofkit._secrets import Redactor, environment_secrets
from proofkit.progress import Event


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run, and the cells that had finished are in its result."""

    def __init__(self, result: Result) -> None:
        self.result = result


def run(
    path: PathLike | Iterable[PathLike],
    *,
    repo: PathLike | None = None,
    base: str | None = None,
    head: str | None = None,
    against: str | None = None,
    dirty: bool = False,
    base_dir: PathLike | None = None,
    head_dir: PathLike | None = None,
    defects: Iterable[int] | None = None,
    guard: bool = False,
    side: Literal["base", "head"] | None = None,
    repeat: int | Literal["auto"] = 1,
    budget: float | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    browser: PathLike | None = None,
    headed: bool = False,
    rebuild: bool = False,
    keep_scratch: bool = False,
    on_progress: Callable[[Event], object] | None = None,
    cancel: threading.Event | None = None,
) -> Result:
    """Run proofs at base and at head as `proofkit run` does, and return the verdict. Setting `cancel` stops it."""
    return invoke(prove, dict(locals()))


def invoke(work: Callable[[Invocation], Result], arguments: Mapping[str, Any]) -> Result:
    """Call `work` with the arguments of `run`, checked. Those that are left out have their defaults."""
    invocation = _checked({**(run.__kwdefaults__ or {}), **arguments})
    front_end = invocation.front_end
    try:
        with os_errors_explained(invocation.out):
            result = work(invocation)
    except ProofkitError as error:
        # It may quote a scenario or a build, and both can see the environment's credentials.
        error.args = (Redactor(environment_secrets()).without_secrets(str(error)),)
        raise front_end.raised or error from None
    if front_end.raised:
        raise Interrupted(result) if isinstance(front_end.raised, KeyboardInterrupt) else front_end.raised
    return result


def _checked(given: dict[str, Any]) -> Invocation:
    def checked(name: str, check: Callable[[str, Any], object]) -> Any:
        return None if (value := given.pop(name)) is None else check(name, value)

    on_progress, cancel = given.pop("on_progress"), given.pop("cancel")
    if not (on_progress is None or callable(on_progress)):
        require.refuse("on_progress", "a function that takes an event", on_progress)
    if not (cancel is None or isinstance(cancel, threading.Event)):
        require.refuse("cancel", "a threading.Event", cancel)
    repo = checked("repo", as_folder) or Path()
    sides = {name: checked(name, require.text) for name in ("base", "head", "against")}
    sides |= {name: checked(name, as_folder) for name in ("base_dir", "head_dir")}
    browser = checked("browser", as_path)
    return Invocation(
        paths=as_paths(given.pop("path")),
        repo=repo,
        resolve=functools.partial(resolve, repo, dirty=require.flag("dirty", given.pop("dirty")), **sides),
        out=checked("out", as_path),
        front_end=FrontEnd(on_progress, cancel),
        options=Options(
            defects=checked("defects", require.items),
            shard=checked("shard", lambda _, text: Shard.parse(text)),
            browser=browser and find_browser(str(browser), headed=given["headed"]),
            **given,
        ),
    )
