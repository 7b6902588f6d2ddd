"""Looking up a proof's targets in one side's build, before any cell runs."""

from pathlib import Path

from attrs import evolve, frozen

from proofkit._errors import UsageError
from proofkit._faults.runtime import NoSuchTarget, Site
from proofkit._faults.runtimes import RUNTIMES
from proofkit._scenario.fault import Fault, Tap, alternatives
from proofkit._scenario.proof import ProofOptions, pause_at
from proofkit._scenario.target import Function, parse_function


@frozen
class FoundTarget:
    target: str  # the alternative that this side has
    function: Function
    site: Site
    others: tuple[str, ...] = ()  # the later alternatives that it has too


@frozen
class Located:
    faults: tuple[FoundTarget | None, ...] = ()  # None for a link
    taps: tuple[FoundTarget, ...] = ()
    pauses: tuple[FoundTarget, ...] = ()


def locate(proof: ProofOptions, checkout: Path, label: str) -> Located:
    checkout = checkout.resolve()
    return Located(
        faults=tuple(
            _first_that_exists(each, checkout, label) if alternatives(each) else None for each in proof.faults
        ),
        taps=tuple(_first_that_exists(tap, checkout, label) for tap in proof.taps),
        pauses=tuple(_first_that_exists(pause_at(each), checkout, label) for each in proof.pauses),
    )


def _first_that_exists(aimed: Fault | Tap, checkout: Path, label: str) -> FoundTarget:
    seen: list[FoundTarget] = []
    unseen: list[FoundTarget] = []
    problems = []
    for target in alternatives(aimed):
        function = parse_function(target)
        try:
            found = FoundTarget(target, function, RUNTIMES[function.runtime].find(function, aimed, checkout))
        except NoSuchTarget as absent:
            problems.append(f"{absent.problem} at {label}.\n{absent.advice}".strip())
            continue
        except UsageError:
            if not seen:  # a later alternative need not be usable
                raise
            continue
        (unseen if found.site.unseen else seen).append(found)
    if seen:
        return evolve(seen[0], others=tuple(other.target for other in seen[1:]))
    if unseen:
        return unseen[0]
    raise UsageError("\n".join(["none of the alternative targets exists:"] * (len(problems) > 1) + problems))
