"""The secrets and paths of a whole run, which are taken out of its plans and of each of its cells."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from attrs import evolve

from proofkit._builds.build import copied_secrets
from proofkit._engine.code import code_of
from proofkit._engine.request import Request
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Frame
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed, seal, seal_again, seal_next
from proofkit._secrets import Redactor, Secret, environment_secrets, secrets_in


class Sealer:
    def __init__(self, request: Request, scratch: Path) -> None:
        self._request = request
        root, copies = request.sides.root, {name for loaded in request.loaded for name in loaded.proof.copy}
        # Read now, as the builds will: a .env may be edited while the cells run.
        self._secrets = [*environment_secrets(), *copied_secrets(request.sides.head.root, sorted(copies))]
        self._secrets += secrets_in([list(command) for loaded in request.loaded for command in loaded.proof.build])
        elsewhere = {each.file.parent: "{scenario}" for each in request.loaded if not each.file.is_relative_to(root)}
        self._paths = {**elsewhere, root: "{repository}", scratch: "{run}"}
        self._redactor = Redactor(self._secrets, self._paths)

    def write_plans(self, out: Path, plans: Iterable[Plan]) -> None:
        for plan in plans:
            store.write_plan(out, _redacted(plan, self._redactor))

    def seal(self, out: Path, plans: Iterable[Plan], cells: Sequence[Unsealed], journals: Iterable[Journal]) -> None:
        also = [secret for journal in journals for secret in journal.read(Secret)]
        self._redactor = seal(out, cells, [*self._secrets, *also], self._paths)
        loaded = {each.proof.name: each for each in self._request.loaded}
        for plan in plans:
            # Only now, since the scenario's text may hold a secret that it registers.
            own = (cell for cell in cells if cell.proof == plan.name)
            code = code_of(loaded[plan.name], self._request.sides, own, self._redactor)
            store.write_plan(out, evolve(_redacted(plan, self._redactor), code=code))

    def seal_on_trial(self, folder: Path, plan: Plan, cells: Sequence[Unsealed]) -> None:
        """Without the secrets of the other cells, so `folder` must be in scratch."""
        store.write_plan(folder, _redacted(plan, seal(folder, cells, self._secrets, self._paths)))

    def seal_next(self, out: Path, cell: Unsealed) -> Cell:
        """For a run that stores each cell as it ends. `seal_rest` must follow."""
        return seal_next(out, cell, self._redactor)

    def seal_rest(
        self,
        out: Path,
        plan: Plan,
        cells: Iterable[Cell],
        journals: Iterable[Journal],
        lines: Iterable[tuple[Side, Frame]],
    ) -> None:
        """Take out of the earlier cells what only later ones showed to be a secret. The diff will hold `lines`."""
        self._redactor.add(secret for journal in journals for secret in journal.read(Secret))
        for cell in cells:
            seal_again(out, plan.name, cell, self._redactor)
        code = code_of(self._request.loaded[0], self._request.sides, (), self._redactor, lines)
        store.write_plan(out, evolve(_redacted(plan, self._redactor), code=code))

    @property
    def redactor(self) -> Redactor:
        return self._redactor

    def without_secrets(self, text: str) -> str:
        return self._redactor.without_secrets(text)


def _redacted(plan: Plan, redactor: Redactor) -> Plan:
    plan = evolve(plan, scenario_files={redactor.name(name): each for name, each in plan.scenario_files.items()})
    return evolve(redactor.record(plan), name=plan.name, fingerprint=plan.fingerprint)
