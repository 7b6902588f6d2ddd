"""Node's side of the Runtime protocol."""

import json
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from proofkit._errors import UsageError
from proofkit._faults.node import files, parser
from proofkit._faults.runtime import LAUNCH_VARIABLE, Definition, HookSetup, NoSuchTarget, Site
from proofkit._faults.suggest import similar_functions
from proofkit._scenario.effects import Raise
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import NODE_SUFFIXES, Function

_HOOK = Path(__file__).resolve().parents[1] / "hooks" / "node"
_HOOK_OPTION = '--require "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(_HOOK / "preload.cjs")))
_NODE = re.compile(r"node(js)?[\d.-]*")
_DOUBT = (
    "If the app runs a compiled or bundled copy of it, make that in the proof's build step with a source map, "
    "or aim at the built file."
)
_OTHER_RUNTIMES = {"bun": "Bun", "deno": "Deno"}


class NodeRuntime:
    name = "node"
    title = "Node"
    suffixes: tuple[str, ...] = NODE_SUFFIXES

    def find(self, function: Function, aimed: Fault | Tap, checkout: Path) -> Site:
        checkout = checkout.resolve()
        file = files.target_file(function.place, checkout)
        own_map, builds = files.source_map(file), files.builds_of(file, checkout)
        request = {
            "action": "find",
            "checkout": str(checkout),
            "file": str(file),
            "name": function.name,
            "map": own_map and _map_request(own_map),
            "builds": [{"path": str(path), "map": _map_request(found)} for path, found in builds.items()],
            **_aim_request(aimed),
        }
        answer = parser.ask_once(request, reads=[file, *builds])
        target = f"{function.place}:{function.name}"
        if "refusal" in answer:
            raise UsageError(f"{target} cannot take this {type(aimed).__name__.lower()}: {answer['refusal']}")
        if "ambiguous" in answer:
            choices = ", ".join(
                f"{files.shown(Path(each['file']), checkout)}:{each['name']} (line {each['line']})"
                for each in answer["ambiguous"]
            )
            raise UsageError(f"{target} is ambiguous. Name one of {choices}.")
        if "absent" in answer:
            raise NoSuchTarget(
                f"no function {function.name} in {function.place}", _advice(function, **answer["absent"])
            )
        return Site(file=file, detail=answer["places"], doubt=_DOUBT)

    def functions(self, files: Sequence[Path]) -> dict[Path, list[Definition]]:
        if not files:
            return {}
        listed = parser.ask({"action": "list", "files": [str(file) for file in files]})
        return {
            file: [Definition(**{**each, "calls": frozenset(each["calls"])}) for each in listed[str(file)]]
            for file in files
            if str(file) in listed
        }

    def prepare(self, launch: HookSetup, argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
        (launch.folder / "node.json").write_text(json.dumps(launch.config))
        node = shutil.which("node", path=env.get("PATH", ""))
        if node:
            _write_shim(launch, node)
        hooked = {**env, LAUNCH_VARIABLE: str(launch.folder)}
        hooked["NODE_OPTIONS"] = f"{_HOOK_OPTION} {env.get('NODE_OPTIONS', '')}".rstrip()
        if launch.config["faults"] or launch.config["taps"]:
            # @babel/register keys its cache by modification time, so it would skip the patch or keep it for ever.
            hooked["BABEL_DISABLE_CACHE"] = "1"
        return hooked

    def loses_hook(self, argv: Sequence[str], env: Mapping[str, str]) -> str | None:
        program = Path(argv[0]).name if argv else ""
        if program in _OTHER_RUNTIMES:
            return f"It runs on {_OTHER_RUNTIMES[program]}, which cannot load the hook. Start it with node."
        if not _NODE.fullmatch(program) or (_HOOK_OPTION in env.get("NODE_OPTIONS", "") and LAUNCH_VARIABLE in env):
            return None
        return (
            f"{argv[0]} was started with NODE_OPTIONS or the whole environment replaced, which removes the hook. "
            'Add to the variable instead (NODE_OPTIONS="$NODE_OPTIONS …"), or start it as plain `node` through PATH.'
        )


def _map_request(found: files.SourceMap) -> dict[str, str]:
    return {"path": str(found.path), "text": found.text}


def _aim_request(aimed: Fault | Tap) -> dict[str, Any]:
    if isinstance(aimed, Tap):
        return {"effect": "tap", "at": "exit", "promise": False, "when": None, "error": None}
    return {
        "effect": type(aimed.effect).__name__.lower(),
        "at": aimed.at,
        "promise": aimed.promise,
        "when": aimed.when,
        "error": aimed.effect.error if isinstance(aimed.effect, Raise) else None,
    }


def _advice(function: Function, names: list[str], needs_map: bool) -> str:
    if needs_map:
        return f"{function.place} is minified and has no source map. Build it with one, or without minifying."
    return f"{similar_functions(function.name, names)} `proofkit targets {function.place}` lists them all.".lstrip()


def _write_shim(launch: HookSetup, node: str) -> None:
    values = {"hook": _HOOK_OPTION, "shims": str(launch.shims), "launch": str(launch.folder), "node": node}
    shim = launch.shims / "node"
    shim.write_text(re.sub(r"@(\w+)@", lambda slot: shlex.quote(values[slot[1]]), (_HOOK / "shim.sh").read_text()))
    shim.chmod(0o755)
