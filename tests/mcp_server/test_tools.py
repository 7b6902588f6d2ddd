"""What the tools do before they need a browser: arguments, allowances, and a browser that cannot start."""

import io
import json
import random

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError
from PIL import Image

from proofkit._errors import UsageError
from proofkit._evidence.events import PageEvent
from proofkit._mcp.answer import Answer, event_facts
from proofkit._mcp.arguments import CaptureVisualEvidence, RunProof
from proofkit._secrets import Redactor, Secret
from tests.mcp_server.clients import Reply, capturing, in_process

NEVER_LOADED = "http://outside.test/"
SIGNATURES = {
    "capture_visual_evidence": ["url", "source_commit_sha", "evidence_role"],
    "local_browser_open": ["url"],
    "local_browser_click": ["target"],
    "local_browser_fill": ["target", "value"],
    "local_browser_press": ["key"],
    "local_browser_snapshot": [],
    "local_browser_screenshot": [],
}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("project"), allow_run=True) as connected:
        yield connected


def test_tools_are_described_by_schemas_that_need_no_references(agent):
    tools = agent.tools()
    required = {name: tool.input_schema.get("required", []) for name, tool in tools.items()}
    assert required == SIGNATURES | {"list_fault_targets": [], "run_proof": ["scenario"], "run_sweep": []}
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert 0 < len(tool.description) < 2000
        assert all("type" in each for each in tool.input_schema["properties"].values())
        assert not any(word in json.dumps(tool.input_schema) for word in ("$ref", "anyOf", "null"))


def test_proofs_are_off_until_the_operator_allows_them(tmp_path):
    (tmp_path / "proof.py").write_text("open('ran', 'w')")
    with in_process(tmp_path) as agent:
        assert list(agent.tools()) == list(SIGNATURES)
        assert "--allow-run" in agent.fail("run_proof", scenario="proof.py").text
        assert "--allow-run" in agent.fail("list_fault_targets").text
    assert not (tmp_path / "ran").exists()


def test_unknown_tool_is_a_protocol_error_with_a_near_match(agent):
    with pytest.raises(MCPError, match="Did you mean local_browser_click"):
        agent.call("local_browser_clik")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ({"tool": "capture_visual_evidence"}, "url is required.\nsource_commit_sha is required.\nevidence_role is"),
        (capturing(NEVER_LOADED, "during"), "evidence_role: Input should be 'before' or 'after'"),
        (capturing(NEVER_LOADED, source_commit_sha="HEAD"), "source_commit_sha must be a commit's SHA"),
        (capturing(NEVER_LOADED, source_commit_sha="abcdef1\n"), "source_commit_sha must be a commit's SHA"),
        (capturing(NEVER_LOADED, settle_ms=-1), "settle_ms: Input should be greater than or equal to 0"),
        (capturing(NEVER_LOADED, settle_ms=True), "settle_ms: Input should be a valid integer"),
        (capturing(NEVER_LOADED, settle=5), "There is no argument settle. Did you mean settle_ms?"),
        (capturing(NEVER_LOADED, mask=["p", 3]), "mask[1]: Input should be a valid string"),
        (capturing(""), "url: String should have at least 1 character"),
        ({"tool": "local_browser_open", "url": NEVER_LOADED, "viewport": "tablet"}, 'viewport must be "desktop"'),
        ({"tool": "local_browser_fill", "target": "p", "value": 5}, "value: Input should be a valid string"),
        ({"tool": "local_browser_snapshot", "script": "1"}, "There is no argument script. This tool takes none."),
        ({"tool": "run_proof", "scenario": "a\0b"}, "scenario must be one line"),
        ({"tool": "run_proof", "scenario": "p.py", "defects": [-1]}, "defects[0]: Input should be greater"),
    ],
)
def test_bad_argument_is_named(agent, call, complaint):
    assert complaint in agent.fail(**call).text


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))


@given(st.sampled_from([CaptureVisualEvidence, RunProof]), st.data())
def test_any_value_is_taken_or_refused_by_name(kind, data):
    valid = {"scenario": "p.py"} if kind is RunProof else {k: v for k, v in capturing("u").items() if k != "tool"}
    name, value = data.draw(st.sampled_from(list(kind.model_fields))), data.draw(JSON)
    try:
        meant = kind.model_fields[name].default if value is None else value
        outcome = getattr(kind.read(valid | {name: value}), name) == meant
    except UsageError as error:
        outcome = all(line.startswith(name) for line in str(error).split("\n"))
    assert outcome


@pytest.mark.parametrize(
    "url",
    [
        *(f"{scheme}://localhost/" for scheme in ("file", "ftp", "ws", "chrome", "view-source:http", "blob:http")),
        *("javascript:void 0", "data:text/html,x", "about:blank", "localhost:3000", "http://", "http://[::1"),
        *("http://outside.test/", "http://localhost.test/", "http://localhost@outside.test/", "http://127.0.0.1.test/"),
    ],
)
def test_address_off_this_machine_or_of_another_scheme_is_refused_and_listed(agent, url):
    failure = agent.fail("local_browser_open", url=url)
    assert failure.text.startswith("url ")
    assert failure["refused"] == [f"a navigation to {url}"]
    assert not (agent.session.scratch / "tab" / "log").exists()


def test_allowances_count_failures_but_not_bad_arguments(tmp_path):
    with in_process(tmp_path) as agent:
        agent.fail(**capturing(NEVER_LOADED, "during"))
        assert [agent.fail(**capturing(NEVER_LOADED))["attempts_left"] for _ in range(10)] == list(range(9, -1, -1))
        assert "10 capture attempts are used up" in agent.fail(**capturing(NEVER_LOADED)).text
        assert [agent.fail("local_browser_snapshot")["actions_left"] for _ in range(300)] == list(range(299, -1, -1))
        assert "300 browser actions are used up" in agent.fail("local_browser_open", url=NEVER_LOADED).text


def test_browser_that_cannot_start_is_an_error_with_the_remedy_and_is_tried_again(tmp_path, site):
    browser = tmp_path / "chromium"
    with in_process(tmp_path, browser=str(browser)) as agent:
        assert "Give the path of Chromium's executable" in agent.fail(**capturing(site.url)).text
        browser.write_text("#!/bin/sh\necho 'libnss3.so: cannot open shared object file' >&2; exit 127")
        browser.chmod(0o755)
        failure = agent.fail("local_browser_open", url=site.url).text
        assert "libnss3.so" in failure
        assert "proofkit doctor --install" in failure
        browser.unlink()
        assert "Give the path of Chromium's executable" in agent.fail("local_browser_open", url=site.url).text


@given(st.integers(1960, 2010), st.integers(59_960, 60_010))
def test_long_text_is_redacted_before_it_is_cut(before_fact, before_text):
    secret = "0123456789abcdefghijklmnopqrstuv"
    answer = Answer(facts={"notes": ["." * before_fact + secret]}, text="." * before_text + secret)
    assert "01" not in Reply(answer.result(Redactor([Secret("key", secret)]))).text


def test_flood_of_events_is_counted_and_does_not_crowd_out_a_refusal():
    events = [PageEvent(kind="console-error", text=f"error {number}", at=0) for number in range(1000)]
    facts = event_facts([*events, *[PageEvent(kind="refused", text="GET x", at=0)] * 3])
    assert facts["refused"] == ["GET x (3 times)"]
    assert facts["console_errors"][-2:] == ["error 19", "… and 980 more"]


def png(image):
    image.save(saved := io.BytesIO(), "PNG", compress_level=1)
    return saved.getvalue()


@pytest.mark.parametrize("words", ["", "日" * 90_000], ids=["images", "text too"])
def test_whole_result_is_under_a_megabyte_and_only_large_images_are_scaled(words):
    noise = png(Image.frombytes("RGB", (900, 600), random.Random(1).randbytes(900 * 600 * 3)))
    small, tall = png(Image.new("RGB", (1280, 800), "red")), png(Image.new("RGB", (400, 5000), "blue"))
    answer = Answer(error=words, facts={"refused": [words] * 200}, text=words, images=[noise, small, tall, noise])
    result = answer.result(Redactor([]))
    assert len(json.dumps(result.model_dump())) < 10**6
    reply = Reply(result)
    assert (reply.pngs[1], reply.images[2].size) == (small, (160, 2000))
    assert 100 < reply.images[0].width < 900
    assert reply["refused"][-1].endswith("more" if words else "")
