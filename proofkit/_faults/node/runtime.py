"""Node's side of the Runtime protocol."""

import functools
import json
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cattrs

from proofkit._errors import UsageError
from proofkit._faults.node import files, parser, settings
from proofkit._faults.node.parser import HOOK
from proofkit._faults.outline import Outline
from proofkit._faults.runtime import LAUNCH_VARIABLE, Definition, HookSetup, NoSuchTarget, Site
from proofkit._faults.suggest import similar_functions
from proofkit._scenario import require
from proofkit._scenario.effects import Callback, Raise
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import NODE_SUFFIXES, Function

_HOOK_OPTION = '--require "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(HOOK / "preload.cjs")))
_NODE = re.compile(r"node(js)?[\d.-]*")
_OTHER_RUNTIMES = {"bun": "Bun", "deno": "Deno"}
_UNSUPPORTED = "It runs on {}, which cannot load the hook. Start it with Node 20 or later, or use a Link fault."
_RETURNS_AT_ONCE = ("child", "connection", "file stream", "listener", "request", "writer")


class NodeRuntime:
    name = "node"
    title = "Node"
    suffixes: tuple[str, ...] = NODE_SUFFIXES

    def find(self, function: Function, aimed: Fault | Tap, checkout: Path) -> Site:
        if not function.is_file:
            return _builtin(function, aimed)
        checkout = checkout.resolve()
        file = files.target_file(function.place, checkout)
        own_map, builds = files.source_map(file), files.builds_of(file, checkout)
        remedies = settings.remedies(file, checkout)
        lookup = {"checkout": str(checkout), "file": str(file), **remedies, **_aim_request(aimed)}
        request = {
            "action": "find",
            "name": function.name,
            "map": own_map and _map_request(own_map),
            "builds": [{"path": str(path), "map": _map_request(found)} for path, found in builds.items()],
        }
        answer = parser.ask(lookup | request)
        target = f"{function.place}:{function.name}"
        if "refusal" in answer:
            raise _refusal(target, aimed, answer["refusal"])
        if "ambiguous" in answer:
            choices = ", ".join(
                f"{files.shown(Path(each['file']), checkout)}:{each['name']} (line {each['line']})"
                for each in answer["ambiguous"]
            )
            raise UsageError(f"{target} is ambiguous. Name one of {choices}.")
        if "absent" in answer:
            advice = _advice(function, remedies["add_map"], **answer["absent"])
            raise NoSuchTarget(f"no function {function.name} in {function.place}", advice)
        answer["places"][0]["zipped"] = files.in_archive(file)
        # With `finder` and `request`, the hook looks into what is built after launch.
        detail = answer | {"finder": parser.finder(), "request": lookup | {"name": answer["name"]}}
        doubt = (
            "If the app runs a compiled or bundled copy of it, make that with a source map, or aim at the built file. "
            f"{remedies['add_map']}"
        )
        if isinstance(aimed, Fault) and aimed.server:
            doubt += " If it runs in the page, leave out server=, which keeps a fault to that server's processes."
        return Site(file=file, detail=detail, doubt=doubt, in_effect=_in_effect(answer["places"], lookup))

    def functions(self, files: Sequence[Path]) -> dict[Path, list[Definition]]:
        if not files:
            return {}
        listed = parser.ask({"action": "list", "files": [str(file) for file in files]})
        return {
            file: [
                Definition(**each | {key: frozenset(each[key]) for key in ("calls", "decorators")})
                for each in listed[str(file)]
            ]
            for file in files
            if str(file) in listed
        }

    def outlines(self, sources: Sequence[tuple[str, bytes]]) -> list[Outline | None]:
        texts = [(name, content.decode(errors="replace")) for name, content in sources]
        return cattrs.structure(parser.ask({"action": "outlines", "sources": texts}), list[Outline | None])

    def forget(self) -> None:
        parser.close()
        files.source_maps.cache_clear()

    def prepare(self, launch: HookSetup, argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
        (launch.folder / "node.json").write_text(json.dumps({**launch.config, "unsupported": _UNSUPPORTED}))
        if node := shutil.which("node", path=env.get("PATH", "")):
            values = {"hook": _HOOK_OPTION, "shims": str(launch.shims), "launch": str(launch.folder), "node": node}
            _write_shim(launch.shims / "node", "shim.sh", values)
        hooked = {**env, LAUNCH_VARIABLE: str(launch.folder)}
        hooked["NODE_OPTIONS"] = f"{_HOOK_OPTION} {env.get('NODE_OPTIONS', '')}".rstrip()
        if launch.config["faults"] or launch.config["taps"]:
            for program, title in _OTHER_RUNTIMES.items():
                if found := shutil.which(program, path=env.get("PATH", "")):
                    report = {"kind": "lost", "runtime": "node", "pid": 0, "reason": _UNSUPPORTED.format(title)}
                    values = {"report": json.dumps(report), "reports": launch.config["reports"], "program": found}
                    _write_shim(launch.shims / program, "unsupported.sh", values)
            # @babel/register keys its cache by modification time, so it would skip the patch or keep it for ever.
            hooked["BABEL_DISABLE_CACHE"] = "1"
        return hooked

    def loses_hook(self, argv: Sequence[str], env: Mapping[str, str]) -> str | None:
        program = Path(argv[0]).name if argv else ""
        if program in _OTHER_RUNTIMES:
            return _UNSUPPORTED.format(_OTHER_RUNTIMES[program])
        if not _NODE.fullmatch(program) or (_HOOK_OPTION in env.get("NODE_OPTIONS", "") and LAUNCH_VARIABLE in env):
            return None
        return (
            f"{argv[0]} was started with NODE_OPTIONS or the whole environment replaced, which removes the hook. "
            'Add to the variable instead (NODE_OPTIONS="$NODE_OPTIONS …"), or start it as plain `node` through PATH.'
        )


def builtin_functions(place: str) -> list[str]:
    """The names in a module of Node's such as "node:fs", or in "node", which stands for the globals."""
    return list(_styles(place))


@functools.cache
def _styles(place: str) -> dict[str, str]:
    """How each function fails, as ../hooks/node/catalog.cjs names it."""
    answer = parser.ask({"action": "builtins", "place": place})
    if "modules" in answer:
        advice = require.near_matches(place, answer["modules"]).strip()
        raise NoSuchTarget(f"no module {place} in Node {answer['version']}, the first on PATH,", advice)
    return dict(answer["styles"])


def _builtin(function: Function, aimed: Fault | Tap) -> Site:
    place, name, styles = function.place, function.name, _styles(function.place)
    if name not in styles:
        advice = f"{similar_functions(name, styles)} `proofkit targets {place}` lists them all.".lstrip()
        if place == "node":
            advice += ' A module\'s function is named as "node:fs:readFile", and one in node.py as "node.py:function".'
        raise NoSuchTarget(f"no function {name} in {place}", advice)
    request = _aim_request(aimed)
    problem = _builtin_problem(styles[name], name, request["effect"], request["at"])
    if request["typed"]:
        problem = "it gives no effect that could fail. Leave out typed=, or aim at the effect that calls it."
    if not problem and request["when"] is not None:
        problem = parser.ask({"action": "condition", "when": request["when"]}).get("refusal")
    if problem:
        raise _refusal(f"{place}:{name}", aimed, problem)
    return Site(file=None, detail={"place": place})


def _builtin_problem(style: str, name: str, effect: str, at: str) -> str | None:
    calls_back = style == "callback" or (style == "child" and name.startswith("exec"))
    if effect == "callback" and not calls_back:
        return "it takes no error-first callback. Use Raise, which fails it as Node would."
    if style not in _RETURNS_AT_ONCE or effect in ("exit", "tap"):
        return None
    if effect in ("delay", "hold", "return") or (at == "exit" and not calls_back):
        return (
            "it returns an object at once and does its work later, so it takes Exit, or Raise on entry. "
            "To stall a peer or to answer for it, use a Link fault."
        )
    return None


def _refusal(target: str, aimed: Fault | Tap, why: str) -> UsageError:
    return UsageError(f"{target} cannot take this {type(aimed).__name__.lower()}: {why}")


def _map_request(found: files.SourceMap) -> dict[str, str]:
    return {"path": str(found.path), "text": found.text}


def _aim_request(aimed: Fault | Tap) -> dict[str, Any]:
    if isinstance(aimed, Tap):
        return {"effect": "tap", "at": "exit", "promise": False, "typed": False, "when": None, "error": None}
    return {
        "effect": type(aimed.effect).__name__.lower(),
        "at": aimed.at,
        "promise": aimed.promise,
        "typed": isinstance(aimed.effect, Raise) and aimed.effect.typed is not None,
        "when": aimed.when,
        "error": aimed.effect.error if isinstance(aimed.effect, Raise | Callback) else None,
    }


def _in_effect(places: Sequence[Mapping[str, Any]], request: Mapping[str, Any]) -> bool | None:
    """None for a function that cannot give an effect, and for a fault that is the same whether or not it does."""
    shapes = [place["shape"] for place in places if "shape" in place]
    if request["promise"] or any(shape["async"] or shape["promise"] or shape["kind"] != "function" for shape in shapes):
        return None
    if any(place.get("isEffect") for place in places):
        return True
    return False if any(request["error"] or not shape["generator"] for shape in shapes) else None


def _advice(function: Function, add_map: str, names: list[str], needs_map: bool) -> str:
    if needs_map:
        return f"{function.place} is minified and has no source map. {add_map}"
    return f"{similar_functions(function.name, names)} `proofkit targets {function.place}` lists them all.".lstrip()


def _write_shim(shim: Path, template: str, values: Mapping[str, str]) -> None:
    shim.write_text(re.sub(r"@(\w+)@", lambda slot: shlex.quote(values[slot[1]]), (HOOK / template).read_text()))
    shim.chmod(0o755)
