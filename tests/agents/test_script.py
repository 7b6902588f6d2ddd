import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._agents.agents import Agents
from proofkit._errors import UsageError
from proofkit._evidence.events import Breakage
from proofkit._processes.ports import Ports
from proofkit.replay import AskPermission, CallTool, Crash, Fail, Gate, Pause, Quote, Say, Think, Turn
from tests.agents.client import conversation


def test_prompt_plays_the_first_turn_left_that_fits(agents, connect):
    turns = [
        Turn(Say("title"), match=re.compile(r"(?i)^name this"), repeat=True),
        Turn(Say("literal"), match="a.b"),
        Turn(Say("one")),
        Turn(Say("two")),
    ]
    client = connect(agents.agent("a", turns).path)
    session = client.session()
    prompts = ["axb", "Name this", "<rules>a.b</rules>", "NAME THIS", "a.b"]
    assert [client.prompt(session, prompt) for prompt in prompts] == ["one", "title", "literal", "title", "two"]


def test_unscripted_prompt_breaks_the_cell_and_shows_what_was_left(agents, connect, journal):
    client = connect(agents.agent("helper", [Turn(Say("used")), Turn(Say("spare"), match="weather")]).path)
    client.prompt(session := client.session())
    assert "no turn" in client.response(client.begin(session, "What time is it?"))["error"]["message"]
    [breakage] = journal.read(Breakage)
    assert (breakage.cause, breakage.message.splitlines()) == (
        "agent",
        [
            "Agent 'helper' has no turn for prompt 2. Add a Turn, or loosen a `match`.",
            "The prompt: What time is it?",
            "Turns left:",
            "  2. Turn(Say('spare'), match='weather')",
        ],
    )


def test_unused_turns_are_recorded_and_break_nothing(journal, loop, connect):
    turns = [
        Turn(Say("a"), repeat=True),
        Turn(CallTool("t", {"x": 1}, server="s"), Fail(429, "No.")),
        Turn(repeat=True),
    ]
    with Ports() as ports, Agents(journal, loop, ports) as agents:
        client = connect(agents.agent("a", turns).path)
        client.prompt(client.session())
    assert [text for kind, text in conversation(journal) if kind == "unused"] == [
        "Turn(CallTool('t', {'x': 1}, server='s'), Fail(429, 'No.'))",
        "Turn(repeat=True)",
    ]
    assert list(journal.read(Breakage)) == []


def test_quote_says_only_what_its_own_prompt_holds(agents, connect):
    client = connect(agents.agent("a", [Turn(Quote(r"(fail)ed[^.]*|\d*"), repeat=True)]).path)
    session = client.session()

    @given(st.lists(st.sampled_from(["failed", "fail", " twice", ".", "42", "\n", r"\1"]) | st.text(max_size=3)))
    def check(pieces):
        prompt = "".join(pieces)
        said = client.prompt(session, prompt)
        assert said in prompt
        assert bool(said) == bool(re.search(r"failed|\d", prompt))

    check()


@pytest.mark.parametrize(
    ("before", "prompt", "said"),
    [("Noted.", "id 7", "Noted. 7"), ("Noted.", "none", "Noted."), ("Id: ", "id 7", "Id: 7"), ("#", "id 7", "#7")],
)
def test_quote_is_set_apart_only_from_a_finished_sentence(agents, connect, before, prompt, said):
    client = connect(agents.agent("a", [Turn(Say(before), Quote(r"\d"))]).path)
    assert client.prompt(client.session(), prompt) == said


def test_gate_released_early_is_passed_and_still_counts_as_reached(agents, connect):
    agent = agents.agent("a", [Turn(Gate("g"), Say("through"), repeat=True)])
    agent.release("g")
    agent.release("g")
    assert agent.wait_at("g", timeout=0) is False
    client = connect(agent.path)
    assert [client.prompt(client.session()) for _ in range(2)] == ["through", "through"]
    assert agent.wait_at("g", timeout=0) is True


@pytest.mark.parametrize("method", ["release", "wait_at"])
def test_unknown_gate_is_an_immediate_error(agents, method):
    agent = agents.agent("a", [Turn(Gate("accepted"))])
    with pytest.raises(UsageError, match=r"no gate 'acepted'\. Did you mean accepted\?"):
        getattr(agent, method)("acepted")
    with pytest.raises(UsageError, match="Its gates: accepted"):
        getattr(agent, method)("zzz")


def test_agents_that_share_turns_keep_their_own_place_and_gates(agents, connect):
    turns = [Turn(Gate("g"), Say("once"))]
    one, other = agents.agent("one", turns), agents.agent("other", turns)
    one.release("g")
    first, second = connect(one.path), connect(other.path)
    assert first.prompt(first.session()) == "once"
    second.begin(session := second.session())
    assert other.wait_at("g")
    second.session()
    assert second.said(session) == ""


def test_changing_what_an_agent_hands_out_changes_nothing(agents, connect):
    arguments = {"list": [1]}
    agent = agents.agent("a", [Turn(CallTool("t", arguments))])
    arguments["list"].append(2)
    client = connect(agent.path)
    client.prompt(client.session())
    agent.prompts.clear()
    agent.tool_results[0].clear()
    assert (agent.prompts, agent.tool_results[0]["isError"]) == (["Go."], True)
    assert client.of_kind("tool_call")[0]["rawInput"] == {"list": [1]}


def test_agent_has_only_the_documented_names(agents):
    names = {name for name in dir(agents.agent("a", [])) if not name.startswith("_")}
    assert names == {"path", "url", "prompts", "tool_results", "wait_at", "release", "recover", "call_tool"}


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Turn("hello"), "must be a step"),
        (lambda: Turn(Crash), "must be a step"),
        (lambda: Turn([Say("a")]), "must be a step"),
        (lambda: Turn(Fail(), Say("a")), "Fail ends a turn"),
        (lambda: Turn(match=""), "match must be"),
        (lambda: Turn(match=re.compile(b"a")), "match must be"),
        (lambda: Turn(system=1), "system must be"),
        (lambda: Turn(repeat=3), "True or False"),
        (lambda: Say(None), "must be a string"),
        (lambda: Think(1), "must be a string"),
        (lambda: Quote("("), "not a regular expression"),
        (lambda: Pause(float("inf")), "finite"),
        (lambda: Gate(""), "not empty"),
        (lambda: CallTool("t", ["a"]), "must be a dict"),
        (lambda: CallTool("t", {"a": {1}}), "is not JSON"),
        (lambda: AskPermission(""), "not empty"),
        (lambda: Fail(200), "from 400 to 599"),
    ],
)
def test_bad_step_is_refused_when_it_is_made(make, complaint):
    with pytest.raises(UsageError, match=complaint):
        make()


@pytest.mark.parametrize(
    ("name", "turns", "complaint"),
    [("taken", [], "already has"), ("../x", [], "short name"), ("a", Turn(), "a list"), ("a", [Say("x")], "a Turn")],
)
def test_bad_agent_is_refused(agents, name, turns, complaint):
    agents.agent("taken", [])
    with pytest.raises(UsageError, match=complaint):
        agents.agent(name, turns)
