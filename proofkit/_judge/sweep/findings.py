"""From trials to findings: those of one function have one cause, and the smallest that repeats stands for them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from proofkit._evidence import codec
from proofkit._evidence.folder import SWEEP
from proofkit._evidence.plan import OTHER_SIDE
from proofkit._evidence.sweep import KINDS, Finding, Kind, Place, Trial
from proofkit._judge.sweep.files_after import Difference
from proofkit._judge.sweep.trials import Standing, Trials, worse_side
from proofkit._words import listed

_MOST_PLACES = 20
_Key: TypeAlias = tuple[int, str, tuple[str, ...]]  # a kind's rank, a place's name, and an aspect


@frozen
class Cause:
    kind: Kind
    trials: Sequence[Trial]  # the clearest first
    trial: Trial  # the first that is confirmed; or else the first that has yet to be cleared
    standing: Standing


def causes(judged: Trials) -> list[Cause]:
    groups: dict[_Key, list[Trial]] = defaultdict(list)
    for trial in judged.current():
        if kind := judged.suspicion(trial):
            groups[KINDS.index(kind), trial.place.name, _aspect(trial, kind, judged)].append(trial)
    in_doubt, found = judged.in_doubt(), list[Cause]()
    for (rank, name, _), trials in _alike_together(groups, judged):
        kind = KINDS[rank]
        if kind == "fix" and _is_belied(name, trials, judged):
            continue
        if not (trials := [each for each in trials if kind == "weakness" or not _passes_by_chance(each, kind, judged)]):
            continue
        if kind == "weakness" and not (trials := _beyond_regressions(name, trials, found, judged)):
            continue
        trials.sort(key=lambda trial: _clearness(trial, kind, judged))
        standings = [(trial, judged.standing(trial, in_doubt=in_doubt)) for trial in trials]
        left = [each for each in standings if each[1] != "cleared"] or standings
        # Two that do not repeat are enough to say so.
        found.append(Cause(kind, trials, *min(left[:2], key=lambda each: each[1] == "unsteady")))
    return _without_echoes(found, judged)


def findings(found: Sequence[Cause], judged: Trials, accepted: Mapping[str, str]) -> Iterator[tuple[Cause, Finding]]:
    taken: set[str] = set()  # in lower case, since a disk may not tell two names apart by their case
    for cause in found:
        trial, place = cause.trial, cause.trial.place
        stem = identifier(f"{cause.kind} {short_name(place)}")
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        taken.add((name := next(each for each in names if each.casefold() not in taken)).casefold())
        identity = codec.digest([cause.kind, place.name, *_aspect(trial, cause.kind, judged)])[:10]
        callers = (" from ".join(map(str, each.place.call.frames)) or each.place.name for each in cause.trials)
        yield (
            cause,
            Finding(
                kind=cause.kind,
                target=place.name,
                file=place.frame.file,
                line=place.frame.line,
                failure=trial.label,
                symptom=symptom(trial, cause.kind, judged),
                name=name,
                proof=f"{SWEEP}/{name}.py",
                places=tuple(dict.fromkeys(callers))[:_MOST_PLACES],
                id=identity,
                harms=judged.reactions(trial, worse_side(cause.kind))[0].harms,
                trial=trial.name,
                reaches=f"{place.access.kind} {place.access}",
                changed_line=place.changed_line,
                accepted=accepted.get(identity, ""),
            ),
        )


def identifier(words: str) -> str:
    """A finding's name, which is also that of a file and a function."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", words))[:60]


def short_name(place: Place) -> str:
    return place.frame.function if place.frame.file else place.access.subject


def symptom(trial: Trial, kind: Kind, judged: Trials) -> str:
    """What the worse side does that the other does not."""
    worse = judged.reactions(trial, side := worse_side(kind))[0]
    known = {harm.kind for each in judged.better(trial, kind) for harm in each.harms}
    if harms := [harm for harm in worse.harms if harm.kind not in known] or worse.harms * (worse.result == "trouble"):
        return harms[0].symptom
    if worse.hides_write:
        place, never = trial.place, "synced" if trial.place.access.on == "sync" else "made"
        return f"the test {place.call.test} passes, though the write to {place.access.subject} was never {never}"
    if difference := difference_in_files(trial, kind, judged):
        return str(difference)
    cell = judged.cells(trial.name, side)[0]
    what = "test" if cell.tests else "check"
    if names := [repr(name) for name in worse.failed]:
        return f"the {what}s {listed(names, 3)} fail" if names[1:] else f"the {what} {names[0]} fails"
    return next((f"{step.name} {step.answer}" for step in cell.steps if step.result != "ok"), "the happy path stops")


def difference_in_files(trial: Trial, kind: Kind, judged: Trials) -> Difference | None:
    worse = judged.reactions(trial, worse_side(kind))[0]
    return next((worse.spoils_files(each) for each in judged.better(trial, kind)), None)


def _aspect(trial: Trial, kind: Kind, judged: Trials) -> tuple[str, ...]:
    """What sets a weakness apart from the others of its place, which it would hide."""
    if kind != "weakness":
        return ()
    effect = trial.schedules["head"]["faults"][-1].get("effect", {}).get("is")
    if effect in ("Silence", "Stall") and judged.reactions(trial, "head")[0].worst == "hang":
        return ("timeout",)
    return ("read",) * (not trial.place.frame.file and trial.place.access.on == "read")  # other code writes that file


def _alike_together(groups: Mapping[_Key, list[Trial]], judged: Trials) -> list[tuple[_Key, list[Trial]]]:
    """With no lines to go by, the files at which one program does the same under the same failure have one cause."""
    together: dict[object, tuple[_Key, list[Trial]]] = {}
    for key, trials in sorted(groups.items()):
        first = min(trials, key=lambda trial: _clearness(trial, KINDS[key[0]], judged))
        conduct = first.place.call.program, first.place.access.on, first.label, symptom(first, KINDS[key[0]], judged)
        together.setdefault(key if first.place.frame.file else (key[0], conduct), (key, []))[1].extend(trials)
    return list(together.values())


def _clearness(trial: Trial, kind: Kind, judged: Trials) -> tuple[int, ...]:
    """Lowest first. The order of planning settles a tie, so every sweep picks the same."""
    has_harm = bool(judged.reactions(trial, worse_side(kind))[0].harms)
    return not has_harm, trial.size, len(trial.schedules) < 2, trial.place.access.kind == "function", trial.rank


def _is_belied(name: str, fixes: Sequence[Trial], judged: Trials) -> bool:
    """Whether another test, under the same failure, finds a wrong value on head where base ends at the error."""
    failures = {trial.label for trial in fixes}
    return any(
        head.by_assertion and not base.by_assertion and base.result == "failed"
        for trial in judged.current()
        if trial.place.name == name and trial.label in failures
        for base, head in zip(judged.reactions(trial, "base"), judged.reactions(trial, "head")[:1], strict=False)
    )


def _passes_by_chance(trial: Trial, kind: Kind, judged: Trials) -> bool:
    """A test that expects an error passes on ours too. Then the side does nothing more, and fails another test."""
    worse, side = worse_side(kind), OTHER_SIDE[worse_side(kind)]
    return judged.may_pass_by_chance(trial, side) and any(
        its.result == "failed" and its.by_assertion == other.by_assertion
        for each in judged.alike(trial)
        for its, other in zip(judged.reactions(each, side)[:1], judged.reactions(each, worse), strict=False)
    )


def _beyond_regressions(name: str, weaknesses: Sequence[Trial], found: Sequence[Cause], judged: Trials) -> list[Trial]:
    """That base too does the harm of a regression, under a worse failure, is no second finding."""
    told = [
        judged.reactions(cause.trial, "head")[0].families
        for cause in found
        if (cause.kind, cause.trial.place.name) == ("regression", name) and cause.standing in ("open", "confirmed")
    ]
    return [each for each in weaknesses if not any(judged.reactions(each, "head")[0].families <= its for its in told)]


def _without_echoes(found: Sequence[Cause], judged: Trials) -> list[Cause]:
    """A failure with no line of its own belongs with a function's, if it does the same in the same step."""

    def effect(cause: Cause, trial: Trial) -> tuple[str, ...]:
        return cause.kind, trial.place.call.step, symptom(trial, cause.kind, judged)

    located = {effect(cause, trial) for cause in found if cause.trial.place.frame.file for trial in cause.trials}
    return [cause for cause in found if cause.trial.place.frame.file or effect(cause, cause.trial) not in located]
