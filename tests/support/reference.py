"""The public surface, read from the code. `python -m tests.support.reference` rewrites the files that state it."""

import functools
import inspect
import re
import textwrap
import typing
from pathlib import Path

import attrs
import click
import yaml

import proofkit
import proofkit.effects
import proofkit.progress
import proofkit.replay
from proofkit._cli.commands import cli
from proofkit._evidence.captures import Captures
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Plan
from proofkit._evidence.verdict import Verdict
from proofkit._exits import ExitCode
from proofkit._mcp.arguments import Arguments
from tests.support.cli import ROOT

SNAPSHOT = ROOT / "tests/public.txt"
MODULES = (proofkit, proofkit.effects, proofkit.replay, proofkit.progress)
DECLARED = ("proof", "Fault", "Link", "Tap", "run")
HANDED = ("Run", "Server", "Session", "Response", "Completed", "Database", "Endpoint", "Agent", "Proof")
HANDED += ("LinkEndpoint", "StandIn", "Received", "Observed", "Result", "ProofVerdict", "CellResult", "Reason")


def signature(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    spelt = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    return spelt.replace(repr(proofkit.effects.Raise()), "Raise()").replace("'", '"')


def members(kind):
    """Each public member's spelling and docstring, in the order of the source."""
    fields = [field.name for field in attrs.fields(kind)] if attrs.has(kind) else []
    names = dict.fromkeys([*fields, *(name for base in kind.__mro__[:-1] for name in vars(base))])
    for name in (name for name in names if not name.startswith("_")):
        member = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(member):
            yield name + signature(member), summary(member)
        else:
            yield name, summary(member) if isinstance(member, property | functools.cached_property) else ""


def summary(documented):
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def commands():
    context = click.Context(cli, info_name="proofkit", terminal_width=112, max_content_width=112)
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        yield name, command, click.Context(command, info_name=name, parent=context)


def api_page():
    def table(rows):
        rows = [f"| `{name}` | {text.replace('|', '&#124;')} |" for name, text in rows]
        return "\n".join(["| Name | Meaning |", "|---|---|", *rows])

    def declarations(module, names):
        return table((name + signature(getattr(module, name)), summary(getattr(module, name))) for name in names)

    parts = [
        "# API reference",
        "Made from the code by `python -m tests.support.reference`. Times are seconds. The task pages give the detail: "
        "[scenarios](scenarios.md),\n[faults](faults.md), [servers](servers.md), [capture](capture.md), "
        "[agents](agents.md) and [stand-ins](stand-ins.md).",
        "## proofkit",
        declarations(proofkit, DECLARED),
        "proofkit's own errors are `ProofkitError`s: a `UsageError` for bad input, and `Cancelled` for a run that was "
        "stopped before its\nfirst cell. A page raises Playwright's errors. `ReasonCode` is a string enum of the "
        "[reasons](verdicts.md#reasons), and\n`__version__` is the release.",
    ]
    for module in MODULES[1:]:
        parts += [f"## {module.__name__}", declarations(module, [name for name in module.__all__ if name != "Event"])]
    for kind in (getattr(proofkit, name) for name in HANDED):
        rows = list(members(kind))
        bare = ", ".join(f"`{name.replace('(path, **options)', '(…)')}`" for name, text in rows if not text)
        described = [row for row in rows if row[1]]
        intro = textwrap.fill(f"{summary(kind)} It has {bare}." if bare else summary(kind), 120, break_on_hyphens=False)
        parts += [f"## {kind.__name__}", intro, *([table(described)] if described else [])]
    return "\n\n".join(parts) + "\n"


def cli_page():
    parts = [
        "# Command-line reference",
        "Made from the code by `python -m tests.support.reference`. [Verdicts](verdicts.md) has the exit codes.",
        "| Variable | Meaning |\n|---|---|\n"
        "| `PROOFKIT_BROWSER` | the Chromium to use, unless `--browser` names one |\n"
        "| `PROOFKIT_CACHE_DIR`, `PROOFKIT_CACHE_GB` | the place and the bound of the [cache](repositories.md) |",
    ]
    for name, command, context in commands():
        parts += [f"## proofkit {name}", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts) + "\n"


def public_lines():
    """A line for each thing that a user's program may rely on."""
    for module in MODULES:
        for name in module.__all__:
            value = getattr(module, name)
            is_called = name in DECLARED if module is proofkit else name != "Event"
            yield f"{module.__name__}.{name}{signature(value) if is_called else ''}"
            if module is proofkit and name in HANDED:
                yield from (f"proofkit.{name}.{member}" for member, _ in members(value))
    for name, command, _ in commands():
        yield f"proofkit {name}"
        positional = [each for each in command.params if isinstance(each, click.Argument)]
        yield from (f"proofkit {name} argument {n} {_arity(each)}" for n, each in enumerate(positional, 1))
        yield from (f"proofkit {name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    yield from (f"exit {code.value} {code.name.lower()}" for code in ExitCode)
    yield from (f"reason {code}" for code in reason_codes())
    yield from (f"variable {name}" for name in variables())
    for name, kind in {
        "verdict.json": Verdict,
        "plan.json": Plan,
        "cell.json": Cell,
        "captures.json": Captures,
    }.items():
        yield from json_members(f"json {name} ", kind)
    for tool in Arguments.__subclasses__() + [
        each for kind in Arguments.__subclasses__() for each in kind.__subclasses__()
    ]:
        if not tool.__name__.startswith("_"):
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", tool.__name__).lower()
            yield from (f"mcp {name} {argument}".strip() for argument in ("", *tool.model_json_schema()["properties"]))
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    yield from (f"action {kind[:-1]} {name}" for kind in ("inputs", "outputs") for name in action[kind])


def _arity(argument):
    return f"({'required' if argument.required else 'optional'}{', any number' * (argument.nargs == -1)})"


def variables():
    """Those that the docs name and the code reads."""
    docs, code = ("".join(map(Path.read_text, ROOT.glob(files))) for files in ("docs/*.md", "proofkit/**/*.py"))
    return {
        name
        for name in re.findall(r"`([A-Z]{2,}(?:_[A-Z]+)*)`", docs)
        if re.search(rf'(environ|getenv)\W.*"{name}"', code)
    }


def json_members(prefix, kind):
    if attrs.has(kind):
        for field in attrs.fields(attrs.resolve_types(kind)):
            yield prefix + field.name
            yield from json_members(f"{prefix}{field.name}.", field.type)
    for inner in typing.get_args(kind):
        yield from json_members(prefix, inner)


def reason_codes():
    return list(map(str, proofkit.ReasonCode))


PAGES = {"api.md": api_page, "cli.md": cli_page}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (ROOT / "docs" / page).write_text(make())
    # Nothing is ever taken out here: a line that the code has lost is a broken promise, which a test reports.
    promised = SNAPSHOT.read_text().splitlines() if SNAPSHOT.exists() else []
    SNAPSHOT.write_text("\n".join(sorted({*promised, *public_lines()})) + "\n")
