"""Getting the hook into Python processes, and explaining why one lacks it."""

import contextlib
import marshal
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from proofkit._cache import cache_dir
from proofkit._faults.outline import Outline
from proofkit._faults.python import definitions, lookup
from proofkit._faults.python.outline import outline
from proofkit._faults.python.probe import HOOK
from proofkit._faults.runtime import LAUNCH_VARIABLE, Definition, HookSetup, Site
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import Function

_MARSHAL_VERSION = 4  # every supported Python reads it
_INTERPRETER = re.compile(r"python[\d.]*t?", re.IGNORECASE)
_DEAF = {
    "I": "Python ran with -I, which ignores PYTHONPATH and so proofkit's hook. Use -s, and -P from Python 3.11.",
    "E": "Python ran with -E, which ignores PYTHONPATH and so proofkit's hook. Leave -E out.",
    "S": "Python ran with -S, which skips sitecustomize and so proofkit's hook. Leave -S out.",
}


class PythonRuntime:
    name = "python"
    title = "Python"
    suffixes: tuple[str, ...] = (".py",)

    def find(self, function: Function, aimed: Fault | Tap, checkout: Path) -> Site:
        return lookup.find(function, aimed, checkout)

    def functions(self, files: Sequence[Path]) -> dict[Path, list[Definition]]:
        trees = ((file, definitions.parse(file)) for file in files)
        return {file: [each.summary() for each in definitions.defined(tree)] for file, tree in trees if tree}

    def outlines(self, sources: Sequence[tuple[str, bytes]]) -> list[Outline | None]:
        return [outline(content) for _, content in sources]

    def forget(self) -> None:
        pass

    def prepare(self, launch: HookSetup, argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
        config = {**launch.config, "cache": str(cache := cache_dir() / "python")}
        with contextlib.suppress(OSError):  # starts are only slower without it
            cache.mkdir(0o700, parents=True)
        (launch.folder / "python.marshal").write_bytes(marshal.dumps(config, _MARSHAL_VERSION))
        places = {"HOOK": HOOK, "LAUNCH": launch.folder, "SHIMS": launch.shims}
        template = Path(__file__).with_name("shim.sh").read_text()
        shim = re.sub(r"@([A-Z]+)@", lambda blank: shlex.quote(str(places[blank[1]])), template)
        for name in ("python", "python3"):
            if shutil.which(name, path=env.get("PATH", os.defpath)):
                (launch.shims / name).write_text(shim)
                (launch.shims / name).chmod(0o700)
        return {**env, "PYTHONPATH": os.pathsep.join(filter(None, [str(HOOK), env.get("PYTHONPATH")]))}

    def loses_hook(self, argv: Sequence[str], env: Mapping[str, str]) -> str | None:
        if not argv or not _INTERPRETER.fullmatch(os.path.basename(argv[0])):
            return None
        if flag := next((flag for flag in _flags(argv[1:]) if flag in _DEAF), None):
            return _DEAF[flag]
        if _meets_shim(argv[0], env):
            return None
        if LAUNCH_VARIABLE not in env:
            return f"Python was started with a cleared environment. Pass on PYTHONPATH and {LAUNCH_VARIABLE}."
        entries = env.get("PYTHONPATH", "").split(os.pathsep)
        if str(HOOK) not in entries:
            return (
                "PYTHONPATH was overwritten, which drops proofkit's hook. Extend it (PYTHONPATH=$PYTHONPATH:src), "
                'or set it with run.server(…, env={"PYTHONPATH": "src"}).'
            )
        if earlier := entries[: entries.index(str(HOOK))]:
            hiding = [entry for entry in earlier if Path(env.get("PWD", ""), entry, "sitecustomize.py").exists()]
            if hiding:
                return f"{hiding[0]}/sitecustomize.py hides proofkit's hook. Put that folder last in PYTHONPATH."
        return None


def _meets_shim(program: str, env: Mapping[str, str]) -> bool:
    found = shutil.which(program, path=env.get("PATH", os.defpath))
    return found is not None and (Path(found).parents[1] / "python.marshal").exists()


def _flags(arguments: Sequence[str]) -> Iterator[str]:
    """The interpreter's own one-letter options, which end at the script, -c or -m."""
    words = iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
        elif word in ("-", "--") or not word.startswith("-"):
            return
        elif not word.startswith("--"):
            for position, letter in enumerate(word[1:], 2):
                if letter in "cm":
                    return
                if letter in "WX":
                    if position == len(word):
                        next(words, None)
                    break
                yield letter
