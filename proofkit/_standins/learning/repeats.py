"""Writes that the service may take for repeats, though the recording shows no repeat of them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache

from proofkit._secrets import looks_random
from proofkit._standins.learning.history import marks
from proofkit._standins.learning.layout import Address, Question
from proofkit._standins.learning.model import Model
from proofkit._standins.learning.values import Member, name

_NAMED_AS_A_KEY = re.compile(r"(?i)idempoten|dedup|repeatability|nonce|(request|client|operation).?(id|token|key)$")
_SET_BY_A_LIBRARY = re.compile(r"trace|baggage|b3|date$|timestamp|signature|digest|^content-|cookie|^authorization$")


class PossibleKeys:
    """Whatever may be an idempotency key, in the writes so far."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._sent: set[Hashable] = set()
        self._recorded = cache(self._recorded_values)

    def note(self, question: Question, address: Address) -> None:
        self._sent.update(key for _, key in self._keys(question, address))

    def repeated(self, question: Question, address: Address) -> str | None:
        """The name of one that an earlier write had too."""
        return next((name(mark[1:]) for mark, key in self._keys(question, address) if key in self._sent), None)

    def _keys(self, question: Question, address: Address) -> Iterator[tuple[Member, Hashable]]:
        learned = address.key is None and address.resource in self._model.history.repeat_marks
        if learned or question.method not in ("POST", "PATCH"):
            return
        for mark, value in marks(address.resource, question).items():
            if self._may_be_a_key(mark, value, address):
                # A request id may also be shared by all that one user's action causes.
                request = None if "idempoten" in mark[-1].lower() else (question.asked.route, question.asked.body)
                yield mark, (mark, value, request)

    def _may_be_a_key(self, mark: Member, value: str, address: Address) -> bool:
        recorded = self._recorded(address.operation).get(mark, Counter())
        if not value or recorded.total() > len(recorded):  # two writes that shared a value both took effect
            return False
        if _NAMED_AS_A_KEY.search(mark[-1]):
            return True
        is_data = mark[1:] in address.resource.members if mark[0] == "sent" else _SET_BY_A_LIBRARY.search(mark[-1])
        return not is_data and (len(recorded) > 1 or looks_random(value))

    def _recorded_values(self, operation: str) -> dict[Member, Counter[str]]:
        values: dict[Member, Counter[str]] = {}
        for event in (each for each in self._model.recordings.get(operation, ()) if each.changes):
            for mark, value in marks(event.address.resource, event.sample).items():
                values.setdefault(mark, Counter())[value] += 1
        return values
