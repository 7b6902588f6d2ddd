"""From trials to findings, each with a short scenario file that proves it."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import attrs
from attrs import frozen

from proofkit._cell.observed import Observed
from proofkit._evidence.folder import SWEEP
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import KINDS, Finding, Kind
from proofkit._scenario.fault import Fault
from proofkit._scenario.proof import ProofOptions, proof
from proofkit._scenario.target import Link
from proofkit._sweep.places import Place
from proofkit._sweep.trials import A_FEW, Reaction, Trial

HAPPY_PATH = "happy_path"  # the module that the user's scenario is copied to

# After a few failures, an app that retries in the background may have a write still to come, which is not lost.
_CLEAREST = ("once", "for good", "a few times")
_CLAIMS = {"fix": "Head withstands", "regression": "Head still withstands", "weakness": "The app withstands"}
_TEMPLATE = '''"""A {kind} that `proofkit sweep` found. To prove it again, give this file to `proofkit run`."""

import proofkit as pk
from proofkit.effects import {effect}

import {module}

FAULT = {fault}


@pk.proof({options})
def {name}(run: pk.Run) -> None:
    {claim}
    seen = run.observe({module}.{happy_path})
{checks}
'''


@frozen
class Suspect:
    """A finding that has yet to be confirmed."""

    finding: Finding
    source: str


def suspects(trials: Iterable[Trial], happy_path: ProofOptions, usual: Mapping[Side, Observed]) -> Iterator[Suspect]:
    names = {happy_path.name.casefold()}
    for kind, group in _by_cause(trials, head_only="base" not in usual):
        trial = min(group, key=lambda each: (not each.worse(kind).is_bad, _CLEAREST.index(each.times)))
        place, name = trial.place, _proof_name(kind, trial.place, names)
        names.add(name.casefold())
        finding = Finding(
            kind=kind,
            target=place.name,
            file=place.frame.file,
            line=place.frame.line,
            failure=trial.label,
            symptom=trial.symptom(kind),
            name=name,
            proof=f"{SWEEP}/{name}.py",
            places=tuple(dict.fromkeys(" from ".join(map(str, each.place.frames)) for each in group))[:20],
        )
        yield Suspect(finding, _source(finding, trial, happy_path, usual["head"]))


def _proof_name(kind: Kind, place: Place, taken: Container[str]) -> str:
    """`taken` is in lower case, since a disk may not tell two names apart by their case."""
    words = re.findall(r"[A-Za-z0-9]+", f"{kind} {place.frame.function if place.frame.file else place.name}")
    stem = "_".join(words)[:60]
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name.casefold() not in taken)


def _by_cause(trials: Iterable[Trial], *, head_only: bool) -> list[tuple[Kind, list[Trial]]]:
    """One function's failures have one cause. A link's belong with those of the function that sent the request."""
    groups: dict[tuple[Kind, str], list[Trial]] = defaultdict(list)
    by_step: dict[tuple[Kind, str, str], str] = {}
    for trial in sorted(trials, key=lambda each: isinstance(each.place.edge.target, Link)):
        if kind := trial.kind(head_only=head_only):
            step = (kind, trial.place.action, trial.symptom(kind))
            cause = by_step.setdefault(step, trial.place.name)
            groups[kind, cause if isinstance(trial.place.edge.target, Link) else trial.place.name].append(trial)
    return [(kind, groups[kind, cause]) for kind, cause in sorted(groups, key=lambda key: KINDS.index(key[0]))]


def _source(finding: Finding, trial: Trial, happy_path: ProofOptions, usual: Observed) -> str:
    kind, fault = finding.kind, trial.fault("base" if "base" in trial.place.reaches else "head")
    better = trial.better(kind)
    # A side that passes must have met every defect.
    defects = 1 if trial.times != "a few times" else min(better.fired if better else A_FEW, A_FEW)
    options = [
        "faults=[FAULT]",
        *[f"defects=[{defects}]"] * (defects > 1),
        *['claim="unchanged"'] * (kind == "regression"),
    ]
    options += [
        f"{name}={HAPPY_PATH}.{happy_path.name}.{name}"
        for name in ("build", "copy", "taps", "serial", "timeout")
        if getattr(happy_path, name) != (proof.__kwdefaults__ or {})[name]
    ]
    worse = (trial.reactions.get("base") if kind == "weakness" else None) or trial.worse(kind)
    checks = list(_checks(worse, better, usual, names_bug=kind != "regression"))
    if kind == "weakness" and bool(worse.trouble) != bool(trial.worse(kind).trouble):
        checks = [*checks, *_checks(trial.worse(kind), None, usual, names_bug=False)]
    return _TEMPLATE.format(
        kind=kind,
        effect=type(fault.effect).__name__,
        module=HAPPY_PATH,
        happy_path=happy_path.name,
        fault=_spelt(fault),
        options=", ".join(options),
        name=finding.name,
        claim=f'""{json.dumps(f"{_CLAIMS[kind]} {finding.failure} in {finding.target}.")}""',
        checks="\n".join(f"    {check}" for check in checks),
    )


def _checks(worse: Reaction, better: Reaction | None, usual: Observed, *, names_bug: bool) -> Iterator[str]:
    def check(name: str, actual: str, equals: object, bug: object) -> str:
        return f"run.check({_spelt(name)}, {actual}, equals={_spelt(equals)}{f', bug={_spelt(bug)}' * names_bug})"

    if worse.trouble:
        yield check("trouble", "seen.trouble", usual.trouble, worse.trouble)
    elif worse.unreported:
        yield check("wrong after reported success", "seen.unreported", [], list(worse.unreported))
    else:
        only_worse = worse.lost - better.lost if better else worse.lost
        for name in [name for name in usual.held if name in only_worse][:3]:
            values = usual.value(name), worse.values[name]
            if all(map(_is_steady, values)):
                yield check(name, f"seen.value({_spelt(name)})", *values)
            else:
                yield check(name, f"seen.holds({_spelt(name)})", True, False)


def _is_steady(value: object) -> bool:
    """Whether another run will see the same: it is short, and holds no path, structure, port or time."""
    text = json.dumps(value)
    return len(text) <= 60 and not re.search(r"[/\[{]|\d{4}", text)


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
        f"{field.name}=" * field.kw_only + _spelt(each)
        for field, each in given
        if each != field.default or field.name == "effect"
    ]
    inside = "".join(["\n", *(f"    {word},\n" for word in words)]) if isinstance(value, Fault) else ", ".join(words)
    return f"{'pk.' * isinstance(value, Fault | Link)}{type(value).__name__}({inside})"
