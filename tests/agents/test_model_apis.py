import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._agents.agents import Agents
from proofkit._evidence.events import Breakage, Caution, Exchange
from proofkit._processes.ports import Ports, is_taken
from proofkit._processes.wait import until
from proofkit.replay import AskPermission, CallTool, Crash, Fail, Gate, Quote, Say, Think, Turn
from tests.agents.client import conversation, node_script
from tests.agents.sdks import Answer, Chat, Messages, Responses
from tests.support.tools import tool

APIS = [Chat, Responses, Messages]
PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]
HELLO = {"messages": [{"role": "user", "content": "Hi"}], "input": "Hi"}


@pytest.fixture
def start(agents):
    apps = []

    def start_app(api, stream, *turns, **options):
        agent = agents.agent("model", turns)
        apps.append(api(agent.url, stream, **options))
        return agent, apps[-1]

    yield start_app
    for app in apps:
        app.client.close()


@pytest.fixture(
    params=[(api, stream) for api in APIS for stream in (False, True)], ids=lambda p: f"{p[0].__name__}-{p[1]}"
)
def every(request, start):
    """Each API, streamed and not."""
    return lambda *turns, **options: start(*request.param, *turns, **options)


def send(url, path, body, method="POST", **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
    return connection


def post(url, path, body, method="POST", **headers):
    connection = send(url, path, body, method, **headers)
    response = connection.getresponse()
    answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_turns_answer_prompts_in_order(every):
    text = 'é 🙂 "x"\n\ndata: [DONE]\n\n'
    agent, app = every(Turn(Think("H"), Think("m."), Say("One: "), Say(text)), Turn(Quote(r"\d+")), Turn())
    assert app.ask("first") == Answer(f"One: {text}", "Hm.", [])
    assert app.deltas == (["One: ", text] if app.stream else [])
    assert app.ask("number 22").text == "22"
    assert app.ask("silence") == Answer("", "", [])
    assert agent.prompts == ["first", "number 22", "silence"]


def test_turn_goes_on_when_the_app_returns_each_tool_result(every, journal):
    oslo, rome = CallTool("weather", {"city": "Oslø"}), CallTool("weather", {})
    agent, app = every(Turn(Say("Looking."), AskPermission("May I?"), oslo, rome, Say("Asked: "), Quote("both")))
    first = app.ask("Weather in both?")
    assert (first.text, [call[1:] for call in first.calls]) == ("Looking.", [("weather", {"city": "Oslø"})])
    app.add_result(first.calls[0][0], "cold")
    [(call, _, arguments)] = app.complete().calls
    app.add_result(call, "warm")
    assert (arguments, app.complete()) == ({}, Answer("Asked: both", "", []))
    assert agent.prompts == ["Weather in both?"]
    assert agent.tool_results == [
        {"content": [{"type": "text", "text": t}], "isError": False} for t in ("cold", "warm")
    ]
    assert list(journal.read(Caution)) == []


def test_fail_is_the_sdks_own_error_and_is_not_retried(every, journal):
    agent, app = every(Turn(Fail(429, "Slow down.")), Turn(Fail()), Turn(Say("Back.")))
    with pytest.raises(app.sdk().RateLimitError, match="Slow down") as raised:
        app.ask("one")
    assert "rate_limit" in str(raised.value.body)
    with pytest.raises(app.sdk().InternalServerError):
        app.complete()
    assert (app.complete().text, agent.prompts) == ("Back.", ["one"] * 3)


@pytest.mark.parametrize("api", APIS)
def test_fail_in_mid_stream_comes_after_the_text(start, api):
    _, app = start(api, True, Turn(Say("Half"), Fail(529, "Overloaded.")))
    with pytest.raises(app.sdk().APIError, match="Overloaded"):
        app.ask("one")
    assert app.deltas == ["Half"]


@pytest.mark.parametrize("api", [Chat, Messages])
def test_retryable_fail_lets_the_sdk_play_the_next_turn(start, api):
    agent, app = start(api, False, Turn(Fail(503, retryable=True)), Turn(Say("Second try.")))
    assert (app.ask("one").text, agent.prompts) == ("Second try.", ["one", "one"])


@pytest.mark.parametrize("api", APIS)
def test_crash_cuts_the_connection_and_the_sdks_retry_uses_no_turn(start, api, journal):
    agent, app = start(api, False, Turn(Crash()), Turn(Say("Back.")), max_retries=1)
    with pytest.raises(app.sdk().APIConnectionError):
        app.ask("one")
    assert (app.complete().text, agent.prompts) == ("Back.", ["one", "one"])
    assert [text for kind, text in conversation(journal) if kind == "failure"] == ["Crashed."]


@pytest.mark.parametrize("api", APIS)
def test_crash_in_mid_stream_is_not_a_clean_end(start, api):
    import httpx2

    _, app = start(api, True, Turn(Say("Half"), Crash()))
    with pytest.raises((httpx2.RemoteProtocolError, app.sdk().APIConnectionError)):
        app.ask("one")
    assert app.deltas == ["Half"]


@pytest.mark.parametrize("api", APIS)
def test_text_before_a_gate_arrives_while_the_rest_waits(start, api):
    agent, app = start(api, True, Turn(Say("Early"), Gate("g"), Say(" late")))
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(app.ask, "one")
        try:
            assert until(lambda: app.deltas, 60)
            assert (app.deltas, answer.done()) == (["Early"], False)
        finally:
            agent.release("g")
        assert answer.result().text == "Early late"


@pytest.mark.parametrize("api", APIS)
def test_unscripted_prompt_is_refused_once_and_breaks_the_cell(start, api, journal):
    _, app = start(api, True)
    with pytest.raises(app.sdk().BadRequestError, match="no turn"):
        app.ask("Surprise")
    [breakage] = journal.read(Breakage)
    assert "The prompt: Surprise\nTurns left: none" in breakage.message


@pytest.mark.parametrize("api", APIS)
def test_side_prompt_is_told_by_its_system_instructions(start, api):
    _, app = start(api, False, Turn(Say("A title"), system="title", repeat=True), Turn(Say("An answer")))
    assert app.ask("Make a title").text == "An answer"
    app.system = "Write a title."
    assert app.ask("Anything").text == "A title"


@pytest.mark.parametrize("api", APIS)
def test_lost_or_mangled_tool_result_is_a_bad_request_not_a_broken_cell(start, api, journal):
    _, app = start(api, False, Turn(CallTool("weather", {}), Say("Done.")))
    [(call, _, _)] = app.ask("one").calls
    with pytest.raises(app.sdk().BadRequestError, match=f"{call} is not followed by its result"):
        app.ask("Never mind")
    app.history.pop()
    app.add_result("other", "cold")
    with pytest.raises(app.sdk().BadRequestError, match="no such tool call"):
        app.complete()
    assert list(journal.read(Breakage)) == []


@pytest.mark.parametrize("api", APIS)
def test_result_whose_call_was_trimmed_from_the_request_is_a_bad_request(start, api):
    _, app = start(api, False, Turn(CallTool("weather", {}), Say("Done.")))
    [(call, _, _)] = app.ask("one").calls
    del app.history[1:]
    app.add_result(call, "cold")
    with pytest.raises(app.sdk().BadRequestError, match=f"result for {call}, but no such tool call"):
        app.complete()


def test_stored_response_stands_for_its_own_call_and_for_no_other(start):
    agent, app = start(Responses, False, Turn(CallTool("weather", {}), Say("Done."), repeat=True))
    first, other = (app.client.responses.create(model="m", input=text) for text in ("one", "two"))
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "cold"}
    requests = [
        {"input": [{"type": "item_reference", "id": first.output[0].id}, result]},
        {"previous_response_id": other.id, "input": [result]},
        {"previous_response_id": first.id, "input": "Never mind"},
    ]
    assert [post(agent.url, PATHS[1], body)[0] for body in requests] == [200, 400, 400]


def test_librarys_own_retries_meet_the_same_failure_and_use_no_turn(agents, journal, tmp_path):
    scripts = {
        f"{library} {type(step).__name__}": agents.agent(
            f"{library}-{type(step).__name__}", [Turn(step), Turn(Say("Next."))]
        )
        for library in ("ai-openai", "ai-anthropic", "langchain-openai", "langchain-anthropic")
        for step in (Fail(503), Crash())
    }
    urls = json.dumps({name: agent.url for name, agent in scripts.items()})
    printed = subprocess.check_output([tool("node22"), node_script("libraries.mjs", tmp_path), urls])
    assert json.loads(printed) == {name: ["failed", "Next."] for name in scripts}
    assert all(agent.prompts == ["one", "two"] for agent in scripts.values())
    assert len(list(journal.read(Caution))) == len(scripts)


@pytest.mark.parametrize(
    ("client", "failure", "statuses"),
    [
        ("any-library/1.0", Fail(503), [503, 503, 503, 200]),
        ("any-library/1.0", Fail(503, retryable=True), [503, 200, 200, 200]),
        ("any-library/1.0", Fail(401), [401, 200, 200, 200]),
        ("Python-urllib/3.11", Fail(503), [503, 200, 200, 200]),
        ("node", Fail(503), [503, 200, 200, 200]),
    ],
)
def test_failure_stands_until_recovery_unless_the_app_itself_asks_again(agents, client, failure, statuses):
    agent = agents.agent("model", [Turn(failure), Turn(repeat=True)])
    seen = [post(agent.url, PATHS[0], HELLO, **{"User-Agent": client})[0] for _ in range(3)]
    agent.recover()
    assert [*seen, post(agent.url, PATHS[0], HELLO, **{"User-Agent": client})[0]] == statuses


@pytest.mark.parametrize("api", APIS)
def test_result_sent_again_gets_the_same_rest_and_a_new_prompt_gets_a_new_turn(start, api):
    agent, app = start(api, False, Turn(CallTool("weather", {}), Say("Rest.")), Turn(Say("New.")))
    app.add_result(app.ask("one").calls[0][0], "cold")
    for _ in range(2):
        assert app.complete().text == "Rest."
        app.history.pop()
    assert app.ask("two").text == "New."
    assert (len(agent.tool_results), agent.prompts) == (1, ["one", "two"])


def test_interleaved_conversations_each_go_on_with_their_own_turn(start):
    agent, app = start(Responses, False, Turn(CallTool("weather", {}), Quote(r"\w+"), repeat=True))
    asked = [app.client.responses.create(model="m", input=name) for name in ("one", "two")]
    answers = [
        app.client.responses.create(
            model="m",
            previous_response_id=each.id,
            input=[{"type": "function_call_output", "call_id": each.output[0].call_id, "output": "cold"}],
        )
        for each in reversed(asked)
    ]
    assert ([answer.output_text for answer in answers], agent.prompts) == (["two", "one"], ["one", "two"])


def test_failed_tool_is_recorded_as_an_error_and_an_unoffered_one_gets_a_warning(start, journal):
    agent, app = start(Messages, False, Turn(CallTool("wether", {})))
    app.add_result(app.ask("one").calls[0][0], "no such tool", is_error=True)
    app.complete()
    assert (agent.tool_results[0]["isError"], conversation(journal)[-1]) == (
        True,
        ("tool-result", "Error: no such tool"),
    )
    [caution] = journal.read(Caution)
    assert "'wether', which the app's request did not offer" in caution.message


def test_text_in_the_message_of_a_result_is_shown_and_the_turn_goes_on(start, journal):
    _, app = start(Messages, False, Turn(CallTool("weather", {}), Say("Rest.")))
    app.add_result(app.ask("one").calls[0][0], "cold")
    app.history[-1]["content"].append({"type": "text", "text": "Be brief."})
    assert app.complete().text == "Rest."
    assert ("prompt", "With the result: Be brief.") in conversation(journal)


def test_prompt_is_every_user_message_since_the_model_spoke(start):
    agent, app = start(Messages, False, Turn())
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    roles = ["user", "assistant", "user", "user", "assistant"]
    contents = ["old", "answer", "context", [image, {"type": "text", "text": "x" * 5_000_000}], "{"]
    app.history = [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]
    app.complete()
    assert agent.prompts == ["context\n" + "x" * 5_000_000]


def test_protocols_share_one_place_in_the_script(start, connect):
    agent, app = start(Chat, False, Turn(Say("one")), Turn(Say("two")))
    client = connect(agent.path)
    assert (client.prompt(client.session()), app.ask("Go.").text) == ("one", "two")


def test_other_endpoints_play_no_turn(start, journal):
    agent, app = start(Chat, False)
    other = Messages(agent.url, False).client
    assert [model.id for model in (*app.client.models.list(), *other.models.list())] == ["proofkit-replay"] * 2
    assert other.messages.count_tokens(model="m", messages=HELLO["messages"]).input_tokens > 0
    other.close()
    with pytest.raises(app.sdk().NotFoundError):
        app.client.embeddings.create(model="m", input="x")
    assert [(each.kind, each.path) for each in journal.read(Exchange)] == [("withheld", "/v1/embeddings")]
    assert agent.prompts == []


def test_turn_whose_client_hung_up_does_nothing_more(agents, journal):
    agent = agents.agent("model", [Turn(Gate("g"), Say("never"))])
    connection = send(agent.url, PATHS[0], HELLO)
    assert agent.wait_at("g")
    connection.close()
    assert until(lambda: conversation(journal)[-1] == ("failure", "The connection was closed in mid-turn."), 60)


def test_leaving_the_cell_ends_a_request_at_a_gate(journal, loop):
    with Ports() as ports, Agents(journal, loop, ports) as agents:
        agent = agents.agent("model", [Turn(Gate("g"))])
        connection = send(agent.url, PATHS[0], HELLO)
        assert agent.wait_at("g")
    with pytest.raises(ConnectionError):
        connection.getresponse()
    assert not is_taken(connection.port)


def test_no_body_makes_the_service_itself_fail(agents):
    url = agents.agent("model", [Turn(Say("x"), CallTool("t", {}), repeat=True)]).url
    words = "role content type text user assistant tool tool_calls tool_result function_call_output function name id"
    word = st.sampled_from(words.split())
    values = st.recursive(
        st.none() | st.booleans() | word, lambda v: st.lists(v) | st.dictionaries(word, v), max_leaves=8
    )
    members = st.sampled_from(["messages", "input", "system", "instructions", "tools", "stream", "stream_options"])

    @given(st.binary() | st.dictionaries(members, values).map(lambda body: HELLO | body))
    def check(body):
        assert {post(url, path, body)[0] for path in PATHS} <= {200, 400}

    check()
