"""Checks and notes."""

import json

from proofkit._cell.steps import StepTracker
from proofkit._errors import UsageError
from proofkit._evidence.events import Check, Json, Note
from proofkit._evidence.journal import Journal
from proofkit._evidence.values import same
from proofkit._faults.injector import Injector
from proofkit._scenario import require

MAX_OBSERVATIONS = 1000
MAX_VALUE_BYTES = 2**20
MAX_TOTAL_BYTES = 8 * 2**20
MAX_NAME = 200


class Unset:
    """No `bug` was named. None cannot say that, since None may be the bug."""

    def __repr__(self) -> str:
        return "<unset>"


UNSET = Unset()


class Observations:
    def __init__(self, journal: Journal, injector: Injector, steps: StepTracker, *, control: bool) -> None:
        self._journal, self._injector, self._steps, self._control = journal, injector, steps, control
        self._names: set[tuple[str, str]] = set()
        self._bytes = 0

    def check(self, name: str, actual: Json, equals: Json, bug: Json) -> None:
        # Read first: a defect that fires while the values are being copied cannot have caused them.
        fired, pending = self._steps.seen(), self._injector.pending()
        self._require_new("check", name)
        named = bug is not UNSET
        actual = self._value(f"The value of the check {name!r}", actual)
        equals = self._value(f"equals= of the check {name!r}", equals)
        bug = self._value(f"bug= of the check {name!r}", bug) if named else None
        if named and same(bug, equals) and not self._control:
            raise UsageError(
                f"The check {name!r} has the same value for bug= and equals=, so it cannot tell base from head. "
                "Give bug= the value that base shows, or leave it out."
            )
        self._journal.add(
            Check(
                name=name,
                actual=actual,
                equals=equals,
                ok=same(actual, equals),
                names_bug=named,
                bug=bug,
                shows_bug=named and same(actual, bug),
                at=self._journal.now(),
                fired=fired,
                pending=pending,
                step=self._steps.current,
                looked_again=self._steps.looked_again,
            )
        )
        self._names.add(("check", name))

    def note(self, name: str, value: Json) -> None:
        self._require_new("note", name)
        self._journal.add(Note(name=name, value=self._value(f"The note {name!r}", value), at=self._journal.now()))
        self._names.add(("note", name))

    def _require_new(self, kind: str, name: str) -> None:
        if len(require.text(f"A {kind}'s name", name)) > MAX_NAME:
            require.refuse(f"A {kind}'s name", f"at most {MAX_NAME} characters long", name)
        if (kind, name) in self._names:
            raise UsageError(f"There is already a {kind} named {name!r}. Give each {kind} a name of its own.")
        if len(self._names) >= MAX_OBSERVATIONS:
            raise UsageError(f"A cell holds at most {MAX_OBSERVATIONS:,} checks and notes. Put several in one list.")

    def _value(self, what: str, value: Json) -> Json:
        copy = require.json_value(what, value)
        size = len(json.dumps(copy))
        if size > MAX_VALUE_BYTES or self._bytes + size > MAX_TOTAL_BYTES:
            limits = f"{MAX_VALUE_BYTES // 2**20} MB for one value and {MAX_TOTAL_BYTES // 2**20} MB for a cell"
            raise UsageError(f"{what} takes {size:,} bytes as JSON; the limits are {limits}. Record a part of it.")
        self._bytes += size
        return copy
