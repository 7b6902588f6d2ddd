"""`python app.py`, for which Python uses no loader.

It does ask `sys.path_hooks` whether the script is something to import from, as a zip file is. If one says yes, it
calls `runpy._run_module_as_main` and treats the outcome as the script's: exit code, traceback and shutdown.
"""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import SourceFileLoader

from .stack import without_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any


def take_over(script: str, compile_patched: Callable[[bytes, str], CodeType]) -> None:
    def claim(path: str) -> Any:
        if os.path.abspath(path) != os.path.abspath(script):
            raise ImportError(path)
        sys.path_hooks.remove(claim)
        import runpy

        usual = vars(runpy)["_run_module_as_main"]

        def run_script(*_: object) -> None:
            vars(runpy)["_run_module_as_main"] = usual
            loader = SourceFileLoader("__main__", path)
            main = _as_for_a_script(path, loader)  # first, since compiling may import a codec
            try:
                exec(compile_patched(loader.get_data(path), path), main)
            except BaseException as error:
                error.__traceback__ = without_hook(error.__traceback__)
                raise

        vars(runpy)["_run_module_as_main"] = run_script
        return object()

    sys.path_hooks.insert(0, claim)


def _as_for_a_script(path: str, loader: SourceFileLoader) -> dict[str, Any]:
    sys.path_importer_cache.pop(path, None)
    sys.path[:1] = [] if getattr(sys.flags, "safe_path", False) else [os.path.dirname(os.path.realpath(path))]
    main = vars(sys.modules["__main__"])
    main.update(__file__=path, __loader__=loader)
    if sys.version_info < (3, 15):
        main["__cached__"] = None
    return main
