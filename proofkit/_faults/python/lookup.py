"""Finding a Python target before launch, and refusing it only where the checkout or its Python shows it to be wrong."""

import ast
import difflib
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from proofkit._errors import UsageError
from proofkit._faults.python import definitions, modules
from proofkit._faults.python.probe import probe
from proofkit._faults.runtime import NoSuchTarget, Site
from proofkit._faults.suggest import similar_functions
from proofkit._scenario import require
from proofkit._scenario.effects import Raise, Return
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import Function


def find(function: Function, aimed: Fault | Tap, checkout: Path) -> Site:
    layout = modules.Layout(checkout)
    if isinstance(aimed, Fault) and aimed.when is not None:
        _require_plain_expression(aimed.when)
    if isinstance(aimed, Fault) and isinstance(aimed.effect, Raise) and aimed.effect.typed is not None:
        raise UsageError("typed= is for JavaScript functions that use Effect. Leave it out.")
    if function.is_file:
        return _in_checkout(_file(function.place, layout), function, aimed, layout)
    if (files := layout.at_top(function.place)) and _defines(files[0], function):
        return _in_checkout(files[0], function, aimed, layout)
    if files := layout.in_usual_places(function.place):
        file = _choose(files, function, layout, first=True)
        is_plain = layout.is_own(file) or _may_define(file, function)
        return (not is_plain and _probed(function, aimed, layout)) or _in_checkout(file, function, aimed, layout)
    is_beside = modules.is_beside_proofkit(function.place)
    files = layout.elsewhere(function.place)
    if files and (not is_beside or any(_may_define(file, function) for file in files)):
        return _in_checkout(_choose(files, function, layout), function, aimed, layout)
    for file in modules.beside_proofkit(function.place)[:1]:
        tree = definitions.parse(file)
        if matches := [each for each in (definitions.defined(tree) if tree else ()) if each.name == function.name]:
            _require_suitable(matches, aimed, f"{function.name} in {function.place}")
            return _site(function, file)
    if site := _probed(function, aimed, layout):
        return site
    return _site(function, unseen=True) if is_beside else _unseen(function, layout)


def _site(function: Function, file: Path | None = None, *, own: bool = False, **doubts: Any) -> Site:
    module = None if function.is_file else function.place
    standard = not (function.is_file or own) and modules.is_standard(function.place)
    return Site(file=file and file.resolve(), detail={"module": module, "own": own, "standard": standard}, **doubts)


def _probed(function: Function, aimed: Fault | Tap, layout: modules.Layout) -> Site | None:
    """None if the interpreter that the app will most likely run on cannot tell."""
    module, name = function.place, function.name
    built = layout.interpreter_with(module)
    if not (built or modules.is_beside_proofkit(module)):
        return None
    if not (probed := probe(built or Path(sys.executable), module, name)):
        return None
    if probed.refusal:
        raise UsageError(f"{module}:{name} cannot be a target. {probed.refusal}")
    if probed.found:
        is_class = probed.found == "__init__" and not name.endswith("__init__")
        if is_class and (isinstance(aimed, Tap) or isinstance(aimed.effect, Return)):
            raise UsageError(f"{module}:{name} is a class, so it has no result to return or tap. Name a function.")
        return _site(function)
    # A scenario may start another interpreter than proofkit's, so a package beside proofkit proves nothing.
    if not (built or modules.is_standard(module)):
        return None
    python = f"the build's Python {probed.version}" if built else f"Python {probed.version}"
    if not probed.has_module:
        raise NoSuchTarget(
            f"no module {module} in {python}", require.near_matches(module, layout.names(module)).strip()
        )
    advice = similar_functions(name, probed.names) + f" `proofkit targets {module}` lists them all."
    if not built:
        advice += " If the app runs on another Python, have `build` make a virtual environment with it."
    raise NoSuchTarget(f"no function {name} in {module} of {python}", advice.strip())


def _file(place: str, layout: modules.Layout) -> Path:
    if (layout.checkout / place).is_file():
        return layout.checkout / place
    for root in layout.libraries:
        if (root / place).is_file():
            return root / place
    known = [str(file.relative_to(layout.checkout)) for file in layout.sources]
    deeper = [path for path in known if path.endswith(f"/{place}")]
    advice = f"Did you mean {' or '.join(deeper[:3])}?" if deeper else require.near_matches(place, known)
    raise NoSuchTarget(f"no file {place}", f"{advice} A path starts at the repository's root.".strip())


def _choose(files: list[Path], function: Function, layout: modules.Layout, *, first: bool = False) -> Path:
    defining = [file for file in files if _may_define(file, function)]
    if len(defining) > 1 and not first:
        forms = " or ".join(f"{file.relative_to(layout.checkout)}:{function.name}" for file in defining[:5])
        raise UsageError(f"The module {function.place} is ambiguous. Name it by its path: {forms}.")
    return (defining or files)[0]


def _in_checkout(file: Path, function: Function, aimed: Fault | Tap, layout: modules.Layout) -> Site:
    shown = file.relative_to(layout.checkout)
    if tree := definitions.parse(file):
        found = list(definitions.defined(tree))
        if not (matches := [each for each in found if each.name == function.name]):
            advice = similar_functions(function.name, [each.name for each in found])
            first = function.name.partition(".")[0]
            if origin := definitions.imported_from(tree, first):
                advice = f"It imports {first} from {origin}: name the function where it is defined."
            listing = f"`proofkit targets {shown}` lists them all." if layout.is_own(file) else ""
            raise NoSuchTarget(f"no function {function.name} in {shown}", f"{advice} {listing}".strip())
        _require_single(matches, aimed, f"{function.name} in {shown}")
        _require_suitable(matches, aimed, f"{function.name} in {shown}")
    return _site(function, file, own=layout.is_own(file))


def _unseen(function: Function, layout: modules.Layout) -> Site:
    package = function.place.partition(".")[0]
    known = layout.names(function.place)
    longer = [name for name in known if name.endswith(f".{function.place}")]
    near = longer[:3] or difflib.get_close_matches(function.place, [*known, *modules.names_beside_proofkit()], n=3)
    fitting = [name for name in near if name in known and _defines(known[name], function)]
    advice = f"Did you mean {' or '.join(fitting or near)}?" if near else ""
    is_ours = "." in function.place and layout.in_usual_places(package)
    if is_ours or fitting:
        raise NoSuchTarget(f"no module {function.place}", advice)
    return _site(function, unseen=True, doubt=advice)


def _may_define(file: Path, function: Function) -> bool:
    return _defines(file, function) or definitions.parse(file) is None


def _defines(file: Path, function: Function) -> bool:
    tree = definitions.parse(file)
    return tree is not None and any(each.name == function.name for each in definitions.defined(tree))


def _require_single(matches: list[definitions.Defined], aimed: Fault | Tap, what: str) -> None:
    narrowed = isinstance(aimed, Fault) and (aimed.when or aimed.caller)
    if max(Counter(each.block for each in matches).values()) > 1 and not narrowed:
        lines = " and ".join(str(each.node.lineno) for each in matches)
        remedy = "Aim at a function that it calls, or add when= or caller= to a fault to accept them all."
        raise UsageError(f"{what} is ambiguous: it is defined at lines {lines}. {remedy}")


def _require_suitable(matches: list[definitions.Defined], aimed: Fault | Tap, what: str) -> None:
    if any(each.is_generator for each in matches):
        if isinstance(aimed, Tap):
            raise UsageError(f"{what} is a generator, so it returns nothing to tap. Tap what makes its items.")
        if isinstance(aimed.effect, Return) and not isinstance(aimed.effect.value, list | tuple | None):
            raise UsageError(f"{what} is a generator, so Return takes a list of the items to yield.")


def _require_plain_expression(when: str) -> None:
    try:
        nodes = list(ast.walk(ast.parse(when.strip(), mode="eval")))
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"when={when!r} is not a Python expression: {error.args[0]}.") from None
    if any(isinstance(node, ast.Await | ast.Yield | ast.YieldFrom) for node in nodes):
        raise UsageError(f"when={when!r} cannot await or yield. Write a plain expression over the arguments.")
