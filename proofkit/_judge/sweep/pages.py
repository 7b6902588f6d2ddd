"""Checkers of what a user is left looking at. A page that says what went wrong has failed cleanly."""

import re
from collections.abc import Iterator, Sequence

from attrs import frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import PageState
from proofkit._evidence.sweep import Harm
from proofkit._words import listed

_UNSEEN_BY_USERS = re.compile(r"(?i)\b(logs?|metrics?|traces?|track\w*|telemetry|analytics|beacon|collect)\b")


@frozen
class _Page:
    """One page's states, around the step that met the failure."""

    before: PageState
    since: Sequence[PageState]  # the first is at the end of that step
    usual: Sequence[PageState]  # with no failure

    def complains(self, state: PageState) -> bool:
        known = {text for each in (self.before, *self.usual) for text in each.complaints}
        return bool(set(state.complaints) - known)

    @property
    def unmade(self) -> Sequence[str]:
        """The writes that failed in that step, unless it made another, or the page made up for them later."""
        end = [state for state in self.since if state.step == self.since[0].step][-1]
        if _of_users(end.writes[len(self.before.writes) :]):
            return []
        failed = _of_users(self.since[0].failed_writes[len(self.before.failed_writes) :])
        return [
            write
            for write in failed
            if all(self.since[-1].writes.count(write) < usual.writes.count(write) for usual in self.usual[-1:])
        ]


def _of_users(writes: Sequence[str]) -> list[str]:
    return [write for write in writes if not _UNSEEN_BY_USERS.search(write)]


def page_harms(cell: Cell, hit: Sequence[str], control: Cell | None) -> Iterator[Harm]:
    """The worst first."""
    pages = list(_pages(cell, hit, control))
    for checker in (_claims_success, _loses_input, _goes_blank, _spins):
        yield from [harm for page in pages for harm in checker(page)][:1]
    yield from list(_throws(cell, hit, control))[:1]


def knows_of_failure(cell: Cell, step: str, control: Cell | None) -> bool:
    """Whether a request of a page's was made to fail in that step, or a page then said that something had."""
    fired = (call for tally in cell.faults for call in tally.log if call.fired and call.step == step)
    return any(call.access and call.access.kind == "page" for call in fired) or any(
        page.since[0].step == step and page.complains(page.since[0]) for page in _pages(cell, [step], control)
    )


def _pages(cell: Cell, hit: Sequence[str], control: Cell | None) -> Iterator[_Page]:
    began = next((step.at for step in cell.steps if step.name in hit), None)
    if began is None:
        return
    later = {step.name for step in cell.steps if step.at >= began}
    for number in dict.fromkeys(state.page for state in cell.page_states):
        states = [state for state in cell.page_states if state.page == number]
        if since := [state for state in states if state.is_after_failure or state.step in later]:
            before = [PageState(page=number), *states][states.index(since[0])]
            yield _Page(before, since, [each for each in control.page_states if each.page == number] if control else [])


def _claims_success(page: _Page) -> Iterator[Harm]:
    after = page.since[0]
    said = [text for text in after.assurances if text not in page.before.assurances]
    if said and page.unmade and not page.complains(after):
        symptom = f"the page says “{said[0]}”, though {page.unmade[0]} failed"
        yield Harm(kind="false success", symptom=symptom, step=after.step)


def _loses_input(page: _Page) -> Iterator[Harm]:
    after = page.since[0]
    if (lost := [f"“{name}”" for name in after.gone if name in page.before.typed]) and page.unmade:
        symptom = f"{page.unmade[0]} failed, and what was typed in {listed(lost, 3)} is gone"
        yield Harm(kind="lost input", symptom=symptom, step=after.step)


def _goes_blank(page: _Page) -> Iterator[Harm]:
    for state in page.since:
        usual = [each for each in page.usual if each.step == state.step] or page.usual[-1:]
        if state.is_lasting and state.is_blank and not any(each.is_blank for each in usual):
            yield Harm(kind="blank page", symptom="the page is left blank", step=state.step)


def _spins(page: _Page) -> Iterator[Harm]:
    usual = {spinner for state in page.usual if state.is_lasting for spinner in state.spinners}
    for state in page.since:
        spinners = [spinner for spinner in state.spinners if spinner not in usual]
        if state.is_lasting and spinners and not page.complains(state):
            what = f"`{spinners[-1]}`" if spinners[-1].startswith("<") else f"“{spinners[-1]}”"
            yield Harm(kind="endless spinner", symptom=f"the page’s spinner, {what}, never ends", step=state.step)


def _throws(cell: Cell, hit: Sequence[str], control: Cell | None) -> Iterator[Harm]:
    def without_numbers(text: str) -> str:
        return re.sub(r"\d+", "", text)

    usual = {without_numbers(event.text) for event in control.page_events} if control else set()
    began = next((step.at for step in cell.steps if step.name in hit), None)
    for event in cell.page_events:
        if event.is_uncaught and began is not None and event.at >= began and without_numbers(event.text) not in usual:
            error = re.sub(r"https?://[^/\s]+", "", event.text.partition("\n")[0])[:200]
            yield Harm(kind="uncaught error", symptom=f"the page throws: {error}")
