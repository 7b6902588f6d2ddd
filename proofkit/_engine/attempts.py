"""Which attempts count. Nothing here looks at a check, so nothing can be retried until it is green."""

from attrs import evolve

from proofkit._cell.stalls import STARVED
from proofkit._engine.pairs import Pair
from proofkit._evidence.cell import SetAside
from proofkit._evidence.events import Breakage, Caution
from proofkit._evidence.seal import Unsealed

MAX_RETRIES = 2


def reviewed(pair: Pair, cells: list[Unsealed]) -> tuple[list[Unsealed], Pair | None]:
    """The cells, with those that do not count marked so, and what must run in their place."""
    starved = [cell for cell in cells if cell.heading.stall >= STARVED]
    if starved and not pair.starved:
        worst = max((cell.heading for cell in starved), key=lambda heading: heading.stall)
        aside = SetAside(cause="starved", message=f"{worst.id} waited {worst.stall:.1f} s for a processor")
        return [_set_aside(cell, aside) for cell in cells], evolve(pair, starved=True)
    for cell in starved:
        message = f"It waited {cell.heading.stall:.1f} s for a processor, even when its pair ran alone."
        cell.journal.add(Caution(message=f"{message} Something else is loading this machine."))
    failures = {
        cell.heading.side: failure for cell in cells if (failure := own_failure(list(cell.journal.read(Breakage))))
    }
    if not failures or pair.retries >= MAX_RETRIES:
        return cells, None
    marked = [
        _set_aside(cell, SetAside(cause="machinery", message=failures[side]))
        if (side := cell.heading.side) in failures
        else cell
        for cell in cells
    ]
    return marked, evolve(pair, sides=tuple(failures), retries=pair.retries + 1)


def own_failure(breakages: list[Breakage]) -> str | None:
    """The error, if proofkit's own machinery is what broke a cell. An app's death always counts."""
    causes = [breakage.cause for breakage in breakages]
    return breakages[0].message if causes[:1] == ["machinery"] and "server" not in causes else None


def _set_aside(cell: Unsealed, aside: SetAside) -> Unsealed:
    return evolve(cell, heading=evolve(cell.heading, set_aside=aside))
