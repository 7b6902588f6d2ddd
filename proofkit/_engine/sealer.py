"""The secrets and paths of a whole run, which are taken out of each of its cells."""

from pathlib import Path

from proofkit._builds.build import copied_secrets
from proofkit._engine.request import Request
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import Unsealed, seal
from proofkit._secrets.redact import Redactor, environment_secrets
from proofkit._secrets.secret import Secret


class Sealer:
    def __init__(self, request: Request, scratch: Path) -> None:
        root, copies = request.sides.root, {name for chosen in request.chosen for name in chosen.proof.copy}
        # Read now, as the builds will: a .env may be edited while the cells run.
        self._secrets = [*environment_secrets(), *copied_secrets(request.sides.head.root, sorted(copies))]
        elsewhere = {each.file.parent: "{scenario}" for each in request.chosen if not each.file.is_relative_to(root)}
        self._paths = {**elsewhere, root: "{repository}", scratch: "{run}"}

    def redactor(self) -> Redactor:
        """For use before any cell has added a secret."""
        return Redactor(self._secrets, self._paths)

    def seal(self, out: Path, cells: list[Unsealed], journals: list[Journal]) -> Redactor:
        also = [secret for journal in journals for secret in journal.read(Secret)]
        return seal(out, cells, [*self._secrets, *also], self._paths)
