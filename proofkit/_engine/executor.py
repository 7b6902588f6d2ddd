"""Where pairs run: on this machine, or on a cluster."""

from collections.abc import Sequence
from typing import Protocol

from proofkit._engine.pairs import Pair
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import Unsealed


class Executor(Protocol):
    journals: list[Journal]  # of every cell begun: one that never finished may hold a secret that another shows

    def prepare(self, pairs: Sequence[Pair]) -> None:
        """Get ready for these pairs. Raises UsageError for a declaration that cannot work."""

    def place(self, pair: Pair) -> str | None:
        """Reserve a place for the pair, and name it; None if there is none now."""

    def run(self, pair: Pair, place: str) -> list[Unsealed]:
        """Run the pair and give up its place. Called on a thread of its own. Abandoned cells are left out."""

    def abandon(self) -> None:
        """Make every `run` return soon."""
