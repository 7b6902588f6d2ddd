"""A finding as a short scenario file, to run again or to keep as a guard. The sweep itself never runs it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import Finding, Harm, Trial
from proofkit._judge.sweep.findings import difference_in_files
from proofkit._judge.sweep.trials import Reaction, Trials, worse_side
from proofkit._scenario.fault import Fault
from proofkit._scenario.proof import ProofOptions, proof
from proofkit._scenario.schedule import Schedule
from proofkit._scenario.select import LoadedProof
from proofkit._scenario.target import File, Link, SystemTarget
from proofkit._secrets import Redactor

HAPPY_PATH = "happy_path"  # the module that the user's scenario is copied to

_CLAIMS = {"fix": "Head withstands", "regression": "Head still withstands", "weakness": "The app withstands"}
_TEMPLATE = '''"""A {kind} that `proofkit sweep` found. To prove it again, give this file to `proofkit run`."""

import proofkit as pk
from proofkit.effects import {effects}

import {module}

FAULTS = [
{faults}]


@pk.proof({options})
def {name}(run: pk.Run) -> None:
    {claim}
    seen = run.observe({observed})
{checks}
'''
_RACE_TEMPLATE = re.sub(r"(?s)from proofkit.effects.*?\n|FAULTS = .*?\]\n\n", "", _TEMPLATE)
_POINTER = '''"""The happy path stays where it is, since {why}. Run the proofs from the folder where the sweep ran."""

import os
import runpy
import sys

ORIGINAL = {original!r}
sys.path.insert(0, os.path.abspath(os.path.dirname(ORIGINAL)))
globals().update(runpy.run_path(os.path.abspath(ORIGINAL)))
{suite}'''


def happy_path_files(loaded: LoadedProof, redactor: Redactor) -> dict[str, bytes]:
    """Copies, unless one of them could not be published or would not work in another folder."""
    files = {name: (loaded.file.parent / name).read_bytes() for name in loaded.files}
    if not all(redactor.can_publish(name, content) for name, content in files.items()):
        why = "one of its files holds a secret, or cannot be searched for one"
    elif any(".." in Path(name).parts or b"__file__" in content for name, content in files.items()):
        why = "it finds files by its own place"
    else:
        return {f"{HAPPY_PATH}.py" if name == loaded.file.name else name: content for name, content in files.items()}
    suite = "# It calls run.tests, so both sides get head's test files.\n" * (loaded.heads_tests is not None)
    original = redactor.without_secrets(os.path.relpath(loaded.file))
    return {f"{HAPPY_PATH}.py": _POINTER.format(why=why, original=original, suite=suite).encode()}


def scenario_of(finding: Finding, judged: Trials, schedules: Mapping[Side, Schedule], happy_path: ProofOptions) -> str:
    trial, side = judged.trials[finding.trial], worse_side(finding.kind)
    schedule = schedules[side]
    others = next((each for its, each in schedules.items() if its != side), schedule)
    faults = [_for_both(*both) for both in zip(schedule.faults, others.faults, strict=True)]
    options = ["faults=FAULTS", *_options(finding, happy_path)]
    observed = [f"{HAPPY_PATH}.{happy_path.name}"]
    observed += [f"{name}={_spelt(value)}" for name in ("repeats", "tests") if (value := getattr(schedule, name))]
    checks = dict(_checks(finding, trial, judged))
    return _TEMPLATE.format(
        kind=finding.kind,
        effects=", ".join(sorted({type(fault.effect).__name__ for fault in faults})),
        module=HAPPY_PATH,
        faults="".join(f"    {_spelt(fault)},\n" for fault in faults),
        options=", ".join(options),
        name=finding.name,
        claim=_claim(finding),
        observed=", ".join(observed),
        checks="\n".join(_check_line(finding, name[-150:], it) for name, it in checks.items()),
    )


def scenario_of_race(finding: Finding, cell: Cell, happy_path: ProofOptions) -> str:
    """It names no order, so a proof tries them all again."""
    assert cell.order
    [harm], values = finding.harms, {check.name: check.actual for check in cell.checks}
    terms = [
        f"seen.value({_spelt(name)}) == {_spelt(values[name])}"
        if _is_steady(values[name]) or cell.order.twice
        else f"not seen.holds({_spelt(name)})"
        for name in harm.checks[:3]
    ]
    other = '"hang" in seen.harms' if harm.kind == "hang" else "seen.stopped is not None or bool(seen.failed_steps)"
    return _RACE_TEMPLATE.format(
        kind=finding.kind,
        module=HAPPY_PATH,
        options=", ".join(_options(finding, happy_path)),
        name=finding.name,
        claim=_claim(finding),
        observed=f"{HAPPY_PATH}.{happy_path.name}" + f", twice={_spelt(cell.order.twice)}" * bool(cell.order.twice),
        checks=_check_line(finding, harm.kind, " and ".join(terms) or other),
    )


def _claim(finding: Finding) -> str:
    return f'""{json.dumps(f"{_CLAIMS[finding.kind]} {finding.failure} in {finding.target}.")}""'


def _check_line(finding: Finding, name: str, expression: str) -> str:
    bug = ", bug=True" * (finding.kind != "regression")
    return f"    run.check({_spelt(name)}, {expression}, equals=False{bug})"


def _options(finding: Finding, happy_path: ProofOptions) -> list[str]:
    return ['claim="unchanged"'] * (finding.kind == "regression") + [
        f"{name}={HAPPY_PATH}.{happy_path.name}.{name}"
        for name in ("build", "copy", "taps", "pauses", "serial", "timeout")
        if getattr(happy_path, name) != (proof.__kwdefaults__ or {})[name]
    ]


def _for_both(fault: Fault, other: Fault) -> Fault:
    """A scenario has one fault for both sides, which may know the file or the function by different names."""
    if isinstance(fault.target, File) and isinstance(other.target, File):
        fault = evolve(
            fault, target=evolve(fault.target, path=tuple(dict.fromkeys(fault.target.path + other.target.path)))
        )
    elif isinstance(fault.target, str) and isinstance(other.target, str) and fault.target != other.target:
        fault = evolve(fault, target=(fault.target, other.target))
    return evolve(fault, times=None) if fault.times == 1 else fault


def _checks(finding: Finding, trial: Trial, judged: Trials) -> Iterator[tuple[str, str]]:
    """Names and expressions that are true on the worse side alone."""
    side = worse_side(finding.kind)
    worse, cell = judged.reactions(trial, side)[0], judged.cells(trial.name, side)[0]
    better = judged.better(trial, finding.kind)
    if harm := next((each for each in worse.harms if each.symptom == finding.symptom), None):
        yield _of_harm(harm, worse, cell)
    elif worse.hides_write:
        test = _spelt(trial.place.call.test)
        yield "the test passes without its write", f"run.fired() > 0 and seen.holds({test})"
    elif difference := difference_in_files(trial, finding.kind, judged):
        yield f"a file is {difference.state}", f"{_spelt(difference.file)} in seen.{difference.state}"
    elif names := [name for name in worse.failed if not any(name in each.failed for each in better)]:
        yield from ((f"{name} fails", f"not seen.holds({_spelt(name)})") for name in names[:3])
    else:
        usual = [step.name for step in judged.cells(trial.control, side)[0].steps if step.result != "ok"]
        yield "a step fails", f"seen.failed_steps != {_spelt(usual)} or seen.stopped is not None"


def _of_harm(harm: Harm, worse: Reaction, cell: Cell) -> tuple[str, str]:
    """Some harm shows only beside another run, and then the values that it left stand for it."""
    if cell.tests and harm.kind == "wrong value" and worse.firing:
        hit, later = _spelt(worse.firing.test), _spelt(harm.checks[0])
        return "a later test fails", f"seen.holds({hit}) and not seen.holds({later})"
    if not (harm.checks and harm.kind in ("lost", "doubled", "damaged", "wrong value")):
        return harm.kind, f"{_spelt(harm.kind)} in seen.harms"
    values = {check.name: check.actual for check in cell.checks}
    terms = [
        f"seen.value({_spelt(name)}) == {_spelt(values[name])}"
        if name in values and _is_steady(values[name])
        else f"not seen.holds({_spelt(name)})"
        for name in harm.checks[:3]
    ]
    if any(step.name == harm.step and step.result == "ok" for step in cell.steps):
        terms.insert(0, f"{_spelt(harm.step)} not in seen.failed_steps")
    else:  # half done: some of what follows is as if the step had happened
        holding = (check for check in cell.checks if check.ok and check.at > (worse.firing.at if worse.firing else 0))
        terms += [f"seen.holds({_spelt(check.name)})" for check in holding][:3]
    return harm.kind, " and ".join(terms)


def _is_steady(value: object) -> bool:
    """Whether another run will see the same: it is short, and holds no path, port, time or redaction."""
    text = json.dumps(value)
    return len(text) <= 60 and not re.search(r"(?i)[/{]|\d{4}|redacted", text)


def _spelt(value: Any) -> str:
    """As a user would write it."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_spelt(key)}: {_spelt(each)}' for key, each in value.items())}}}"
    if not attrs.has(type(value)):
        return repr(value)
    given = [(field, getattr(value, field.name)) for field in attrs.fields(type(value))]
    words = [
        f"{field.name}=" * field.kw_only + _spelt(each[0] if field.name == "path" and len(each or ()) == 1 else each)
        for field, each in given
        if each != field.default or field.name == "effect"
    ]
    return f"{'pk.' * isinstance(value, Fault | Link | SystemTarget)}{type(value).__name__}({', '.join(words)})"
