"""What a page leaves its user with: the facts that a real page gives, and what the checkers make of facts."""

from contextlib import ExitStack

import pytest
from attrs import evolve

from proofkit._browser.browser import Browser
from proofkit._cell.filming import Filming
from proofkit._evidence.events import (
    Access,
    Aftermath,
    Call,
    Caution,
    Frame,
    PageEvent,
    PageState,
    Recording,
    Step,
    Still,
    Tally,
)
from proofkit._evidence.journal import Journal
from proofkit._evidence.sweep import BASELINE, Place, Trial
from proofkit._judge.sweep.harms import History, harms
from proofkit._judge.sweep.trials import Trials
from proofkit._processes.loop import Loop
from proofkit._scenario.schedule import Film
from tests.browser.site import Site
from tests.support.evidence import cell, check

STEPS = ("goto /", "fill", "click", "click no. 2")
SAVE = "POST /notes"


def ran(*states, errors=(), ok=True):
    """`states` are what changes at the end of each step. The last one lasts."""
    state, seen = PageState(page=0), []
    for name, changes in zip(STEPS, states, strict=False):
        seen.append(state := evolve(state, step=name, **changes))
    return cell(
        "head",
        1,
        faults=(),
        steps=tuple(Step(name=each.step, label="", kind="page", at=at, ended=at) for at, each in enumerate(seen)),
        checks=(check(actual="done" if ok else "other", step=state.step, at=9),),
        page_states=(*seen, evolve(state, is_lasting=True)),
        page_events=tuple(PageEvent(kind="console-error", text=text, at=at, is_uncaught=True) for at, text in errors),
        aftermath=Aftermath(),
    )


TYPED, CLEARED = {"typed": ("Note",)}, {"typed": (), "gone": ("Note",)}
FAILED, SAVED, SORRY = {"failed_writes": (SAVE,)}, {"assurances": ("Saved",)}, {"complaints": ("Sorry",)}
CONTROL = ran({}, TYPED, CLEARED | SAVED | {"writes": (SAVE,)}, {})


def kinds(hit, control=CONTROL):
    return [harm.kind for harm in harms(History(cell=hit, hit=["click"], control=control))]


@pytest.mark.parametrize(
    ("after", "later", "expected"),
    [
        (FAILED | SAVED, {}, ["false success"]),
        (FAILED | SAVED | {"writes": ("POST /analytics",)}, {}, ["false success"]),
        (FAILED | SAVED, {"writes": ("POST /tags",)}, ["false success"]),
        (FAILED | SAVED | CLEARED, {}, ["false success", "lost input"]),
        (FAILED | SORRY | CLEARED, {}, ["lost input"]),
        ({}, {"is_blank": True}, ["blank page"]),
        ({}, {"spinners": ("<progress>",)}, ["endless spinner"]),
        (FAILED | SORRY, {}, []),
        (FAILED | SAVED | SORRY, {}, []),
        (FAILED | SAVED | CLEARED | {"writes": (SAVE,)}, {}, []),
        (FAILED | SAVED | CLEARED, {"writes": (SAVE,)}, []),
        ({"failed_writes": ("POST /metrics",)} | SAVED | CLEARED, {}, []),
        ({"spinners": ("<progress>",), "is_blank": True}, {"spinners": (), "is_blank": False}, []),
        (SORRY | {"spinners": ("Reconnecting…",)}, {}, []),
    ],
)
def test_harm_is_told_from_an_honest_error_a_retry_and_a_wait_that_ends(after, later, expected):
    assert kinds(ran({}, TYPED, after, later)) == expected


def test_what_the_page_also_does_with_no_failure_is_no_harm():
    odd = ran({}, {}, {}, {"spinners": ("<svg>",), "is_blank": True}, errors=[(2.5, "Uncaught Error: port 1234")])
    assert kinds(odd) == ["blank page", "endless spinner", "uncaught error"]
    assert kinds(odd, evolve(odd, page_events=(evolve(odd.page_events[0], text="Uncaught Error: port 5678"),))) == []
    assert kinds(ran({}, {}, {}, errors=[(0.5, "Uncaught Error: before the failure")])) == []


def test_an_honest_message_makes_a_wrong_check_a_clean_failure():
    assert kinds(ran({}, {}, {}, ok=False)) == ["wrong value"]
    assert kinds(ran({}, {}, SORRY, ok=False)) == []


def test_a_page_that_retries_has_not_failed():
    retried = ran({}, TYPED, FAILED | SAVED | {"writes": (SAVE,)})
    retried = evolve(retried, page_events=(PageEvent(kind="request-failed", text=SAVE, at=2.5),))
    assert History(cell=retried, hit=["click"], control=CONTROL).failed_steps == []


class NoFaults:
    async def firing(self, *_):
        return None


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    journal = Journal.begin(tmp_path_factory.mktemp("pages") / ".proofkit")
    with Site() as site, Loop() as loop:
        options = {"executable": None, "headed": False, "reachable": lambda: {site.port}, "faults": NoFaults()}
        with Browser(journal, loop, **options) as browser:
            yield journal, browser, site, browser.page(site.url, {})


TURNING = "<style>@keyframes k { to { transform: rotate(1turn) } }</style><svg style='animation: k 1s infinite'></svg>"


@pytest.mark.parametrize(
    ("html", "facts"),
    [
        ("<div id=root></div><p hidden>Hello", {"is_blank": True}),
        ("<canvas></canvas>", {}),
        ("<progress></progress>", {"spinners": ("<progress>",)}),
        ("<progress value=1 max=2></progress> Half", {}),
        ("<p>Shop<div class='big spinner' hidden>.</div>", {}),
        (TURNING, {"spinners": ("<svg>",)}),
        ("<button>Saving…</button><p>Shipping", {"spinners": ("Saving…",)}),
        ("<p role=alert>Das ging schief", {"complaints": ("Das ging schief",)}),
        ("<p>Your note wasn’t saved", {"complaints": ("Your note wasn’t saved",)}),
        ("<p role=alert>Saved!</p><button>Save</button><h1>Saved items</h1>", {"assurances": ("Saved!",)}),
    ],
)
def test_a_real_page_gives_the_facts(watched, html, facts):
    journal, browser, site, page = watched
    page.goto(site.put(f"<meta charset=utf-8>{html}"))
    browser.note_states("", is_lasting=False, has_failed=False)
    assert evolve(list(journal.read(PageState))[-1], at=0) == PageState(page=0, **facts)


def test_input_is_gone_only_if_it_is_nowhere_and_is_never_recorded(watched):
    journal, browser, site, page = watched
    page.goto(site.put("<input name=kept><input name=moved><input name=lost><input name=pin type=password><p>"))
    for name in ("kept", "moved", "lost", "pin"):
        page.fill(f"[name={name}]", f"my {name} text")
    page.evaluate("""() => {
        document.querySelector("p").textContent = "my moved text";
        for (const field of document.querySelectorAll("input:not([name=kept])")) field.value = "";
    }""")
    browser.note_states("", is_lasting=False, has_failed=False)
    state = list(journal.read(PageState))[-1]
    assert (state.typed, state.gone, "text" in repr(state)) == (("kept", "moved"), ("lost",), False)


def test_filming_masks_what_never_stands_still_and_outlives_a_closed_page(tmp_path):
    journal = Journal.begin(tmp_path / ".proofkit")
    with ExitStack() as stack:
        site, loop = stack.enter_context(Site()), stack.enter_context(Loop())
        options = {"executable": None, "headed": False, "reachable": lambda: {site.port}}
        browser, filming = stack.enter_context(Browser(journal, loop, **options)), Filming(Film("click"), journal)
        pages = [browser.page(site.url, {}, viewport=(320, 200)) for _ in range(2)]
        for page in pages:
            filming.opened(browser, page)
        pages[0].goto(site.put("<p id=t></p><script>setInterval(() => t.textContent = Date.now(), 100)</script>"))
        began = journal.now()
        filming.before_step("click")
        pages[1].close()
        filming.end()
    assert [(still.name, still.masked) for still in journal.read(Still)] == [("page", ("#t",))]
    assert all(recording.at >= began for recording in journal.read(Recording))
    assert "page" in [recording.name for recording in journal.read(Recording)]
    assert any("page 2" in caution.message for caution in journal.read(Caution))


def test_in_a_suite_a_page_is_judged_from_the_action_that_met_the_failure():
    def suite(*states):
        own = [evolve(each, step=f"action {n}") for n, each in enumerate(ran(*states).page_states)]
        return evolve(ran({}), steps=(Step(name="tests", label="", kind="tests", at=0, ended=9),), page_states=own)

    def found(*states):
        return [harm.kind for harm in harms(History(cell=suite(*states), hit=["tests"], control=CONTROL))]

    after = {"is_after_failure": True}
    assert found({}, TYPED, after | FAILED | SAVED | CLEARED) == ["false success", "lost input"]
    assert found({}, SAVED, after | FAILED) == []
    assert found({}, {"spinners": ("<progress>",)}) == []


@pytest.mark.parametrize(("blind", "honest", "expected"), [("head", "base", "regression"), ("base", "head", "fix")])
def test_a_page_that_says_saved_whatever_the_answer_gets_no_credit_for_a_lost_one(blind, honest, expected):
    access = Access("page", "request", "app", SAVE, writes=True)
    call = Call(number=1, fired=True, at=2, phase="scenario", step="click", access=access)
    made = {"writes": (SAVE,)}
    runs = {
        BASELINE: {blind: CONTROL, honest: CONTROL},
        "cut": {blind: ran({}, {}, FAILED | SAVED), honest: ran({}, {}, FAILED | SORRY, ok=False)},
        "lost": {blind: ran({}, {}, made | SAVED), honest: ran({}, {}, made | SORRY, ok=False)},
    }
    hit = (Tally(target="page", quota=1, log=(call,)),)
    cells = [evolve(each, side=side, variant=name, faults=hit) for name in runs for side, each in runs[name].items()]
    judged = Trials(cells, head_only=False, repeats=1)
    place = Place(calls={blind: call, honest: call}, frame=Frame("save", "page.js", 1), distance=0)
    for name, at in (("cut", "entry"), ("lost", "exit")):
        schedules = {side: {"faults": [{"at": at, "effect": {"is": "Reset"}}]} for side in (blind, honest)}
        judged.add(Trial(name=name, place=place, failure=name, schedules=schedules))
    assert judged.kinds(judged.trials["lost"]) not in ([], [None])
    assert [judged.suspicion(trial) for trial in judged.trials.values()] == [expected, None]
