"""`proofkit.run`: the arguments of `proofkit run`, for a Python program."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from proofkit._browser.find import find_browser
from proofkit._builds.sides import resolve
from proofkit._disks import os_errors_explained
from proofkit._engine.background import Caller
from proofkit._engine.request import Options, PathLike, Shard, as_folder, as_path, as_paths
from proofkit._engine.result import Result
from proofkit._engine.run import prove
from proofkit._errors import ProofkitError
from proofkit._scenario import require
from proofkit._secrets.redact import Redactor, environment_secrets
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
    for name, ref in {"base": base, "head": head, "against": against}.items():
        if ref is not None:
            require.text(name, ref)
    if not (on_progress is None or callable(on_progress)):
        require.refuse("on_progress", "a function that takes an event", on_progress)
    if not (cancel is None or isinstance(cancel, threading.Event)):
        require.refuse("cancel", "a threading.Event", cancel)
    options = Options(
        defects=None if defects is None else require.items("defects", defects),
        side=side,
        repeat=repeat,
        budget=budget,
        jobs=jobs,
        shard=None if shard is None else Shard.parse(shard),
        cluster=cluster,
        browser=find_browser(str(as_path("browser", browser)), headed=headed) if browser else None,
        headed=headed,
        rebuild=rebuild,
        keep_scratch=keep_scratch,
    )
    repository, folder = as_folder("repo", repo) or Path(), None if out is None else as_path("out", out)
    base_dir, head_dir = as_folder("base_dir", base_dir), as_folder("head_dir", head_dir)
    require.flag("dirty", dirty)
    caller = Caller(on_progress, cancel)
    try:
        with os_errors_explained(folder):
            result = prove(
                as_paths(path),
                repository,
                lambda not_app: resolve(
                    repository,
                    base=base,
                    head=head,
                    against=against,
                    dirty=dirty,
                    base_dir=base_dir,
                    head_dir=head_dir,
                    not_app=not_app,
                ),
                options,
                folder,
                caller,
            )
    except ProofkitError as error:
        # It may quote a scenario or a build, and both can see the environment's credentials.
        error.args = (Redactor(environment_secrets()).without_secrets(str(error)),)
        raise caller.raised or error from None
    if caller.raised:
        raise Interrupted(result) if isinstance(caller.raised, KeyboardInterrupt) else caller.raised
    return result
