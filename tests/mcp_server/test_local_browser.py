"""The local_browser tools and their guard, through the Python client over stdio."""

import contextlib
import re
import socket
import ssl
import subprocess
import threading
import time
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest

from proofkit._mcp.browser import remote
from proofkit._processes.wait import until
from tests.browser.site import Site
from tests.mcp_server.clients import browsers, in_process, over_stdio
from tests.processes.watch import assert_all_end, kill_together
from tests.support.tools import tool

PASSWORD = "the-operators-own-password"
FORM = """<title>Order</title><form onsubmit="said.textContent = `${who.value} wants ${size.value}`; return false">
    <label>Name <input id=who></label> <select id=size><option>small<option value=l>large</select></form>
    <button onclick="said.textContent = `clicked by ${event.pointerType}`">Go</button>
    <button disabled>Never</button> <p id=said></p>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def agent(folder, elsewhere):
    options = ["--allow", f"http://preview.test:{elsewhere.port}"]
    with over_stdio(folder, *options, env={"DATABASE_PASSWORD": PASSWORD}) as connected:
        yield connected


def reference(tree, line):
    return re.search(re.escape(line) + r".*?\[ref=(\w+)\]", tree)[1]


def assert_told(agent, replies, wanted, said=lambda reply: reply.text):
    """An event is in the first result that follows it, which on a busy machine need not be its action's."""

    def missing():
        return [each for each in wanted if not any(each in said(reply) for reply in replies)]

    def ask_again(_):
        time.sleep(1)  # a session has only so many actions
        replies.append(agent.call("local_browser_snapshot"))

    assert until(lambda: not missing(), 60, sleep=ask_again), missing()


def assert_refusals_are_told(agent, first, wanted):
    assert_told(agent, [first], wanted, said=lambda reply: "\n".join(reply["refused"]))


def test_form_is_filled_by_references_and_selectors(agent, site):
    opened = agent.open(site.url + site.put(FORM), viewport="desktop")
    assert (opened["title"], opened["refused"]) == ("Order", [])
    tree = agent.tree()
    agent.call("local_browser_fill", target="#size", value="large")
    agent.call("local_browser_fill", target=reference(tree, 'textbox "Name"'), value='{"not": "parsed"} ü')
    agent.call("local_browser_press", key="Enter")
    assert 'parsed\\"} ü wants l' in agent.tree()
    for target in (reference(tree, 'button "Go"'), f"[ref={reference(tree, 'Go')}]", 'role=button[name="Go"]'):
        clicked = agent.call("local_browser_click", target=target)
    assert "clicked by mouse" in agent.tree()
    assert clicked["actions_left"] == opened["actions_left"] - 8


def test_reference_reaches_into_a_frame_and_dies_with_its_page(agent, site):
    agent.open(site.url + site.put(f'<iframe src="{site.put(FORM)}"></iframe>'))
    button = reference(agent.tree(), 'button "Go"')
    agent.call("local_browser_click", target=button)
    assert "clicked by" in agent.tree()
    agent.open(site.url + site.put(FORM))
    assert "Take a new local_browser_snapshot" in agent.fail("local_browser_click", target=button).text


def test_context_is_kept_until_the_viewport_changes(agent, site):
    signs_in = site.url + site.put("", Set_Cookie="session=1")
    path = site.put(f'<meta name=viewport content="width=device-width">{FORM}')
    agent.open(signs_in, viewport="desktop")
    for viewport, cookie, size in [(None, "session=1", (1280, 800)), ("640x480", None, (640, 480))]:
        agent.open(site.url + path, viewport=viewport)
        assert site.asked(path)[-1].headers["Cookie"] == cookie
        assert agent.call("local_browser_screenshot").images[0].size == size
    agent.open(site.url + path, viewport="mobile")
    agent.call("local_browser_click", target="text=Go")
    assert "clicked by touch" in agent.tree()
    assert agent.call("local_browser_screenshot").images[0].size == (412, 839)
    agent.open(signs_in, viewport="desktop")


@pytest.mark.parametrize(
    ("tool_name", "arguments", "complaint"),
    [
        ("click", {"target": "button"}, "target button matches 2 elements"),
        ("click", {"target": "#none"}, "matches nothing visible"),
        ("click", {"target": "div[["}, "target is not a selector"),
        ("click", {"target": "//*[["}, "target is not a selector"),
        ("click", {"target": "text=Never"}, "element is not enabled"),
        ("fill", {"target": "text=Go", "value": "x"}, "Element is not an <input>"),
        ("fill", {"target": "#size", "value": "huge"}, "value is not the"),
        ("press", {"key": "Shift+Entre"}, "key 'Shift+Entre' is unknown"),
    ],
)
def test_action_that_cannot_be_done_says_why(agent, site, tool_name, arguments, complaint):
    agent.open(site.url + site.put(FORM))
    assert complaint in agent.fail(f"local_browser_{tool_name}", **arguments).text


def test_dialogs_popups_downloads_and_errors_are_reported(agent, site):
    other, file = site.put("other"), site.put(b"data", "application/octet-stream")
    script = f"said.textContent = confirm('Delete it?'); window.open('{other}'); console.error('it broke')"
    page = site.url + site.put(f'<button onclick="{script}">Go</button><a href="{file}" download>Save</a><p id=said>')
    agent.open(page)
    replies = [agent.call("local_browser_click", target=f"text={each}") for each in ("Go", "Save")]
    assert_told(agent, replies, ["accepted: Delete it?", f"new tab for {site.url}{other}", "it broke", "was not saved"])
    assert '"true"' in agent.tree()
    assert agent.call("local_browser_snapshot")["url"] == page


def test_screenshot_shows_where_the_page_has_scrolled_to(agent, site):
    agent.open(
        site.url + site.put("<div style='height: 3000px'></div><p id=end style='height: 900px; background: red'>")
    )
    assert agent.call("local_browser_screenshot").images[0].getpixel((640, 400)) == (255, 255, 255)
    agent.call("local_browser_click", target="#end")
    assert agent.call("local_browser_screenshot").images[0].getpixel((640, 400)) == (255, 0, 0)


def test_operators_secret_is_not_told_to_the_agent(agent, site):
    opened = agent.open(site.url + site.put(f"<title>{PASSWORD}</title><p>It is {PASSWORD}"))
    assert opened["title"] == "[secret:DATABASE_PASSWORD]"
    assert "It is [secret:DATABASE_PASSWORD]" in agent.tree()


def test_app_that_is_down_is_called_that_and_the_tab_recovers(agent, site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        failure = agent.fail("local_browser_open", url=f"http://localhost:{closed.getsockname()[1]}/")
    assert "ERR_CONNECTION_REFUSED" in failure.text
    assert "Start the app" in failure.text
    assert agent.open(site.url + site.put(FORM))["title"] == "Order"


@contextlib.contextmanager
def listener_on(address):
    class Server(HTTPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

    try:
        server = Server((address, 0), SimpleHTTPRequestHandler)
    except OSError:
        pytest.skip(f"this machine has no {address}")
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize(
    ("address", "host"),
    [("127.0.0.1", "localhost"), ("127.0.0.1", "app.localhost"), ("127.0.0.2", "127.0.0.2"), ("::1", "[::1]")],
)
def test_every_kind_of_loopback_address_is_reached(agent, address, host):
    with listener_on(address) as port:
        assert agent.open(f"http://{host}:{port}/absent")["title"] == "Error response"


def test_https_and_websockets_work_on_loopback(agent, tmp_path):
    pem = tmp_path / "own.pem"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-keyout", pem, "-out", pem]
    subprocess.run([tool("openssl"), "req", *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    secure = Site()
    secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    with secure:
        page = secure.put("""<script>const socket = new WebSocket(`wss://${location.host}/`);
            socket.onopen = () => socket.send("echoed");
            socket.onmessage = ({ data }) => document.body.innerHTML = `<button>${data}</button>`</script><body>""")
        agent.open(f"https://localhost:{secure.port}{page}")
        agent.call("local_browser_click", target="text=echoed")


def test_every_refused_request_and_socket_is_listed_and_none_arrives(agent, site, elsewhere):
    there = f"outside.test:{elsewhere.port}"
    page = site.put(f"""<img src="http://{there}/image"><iframe src="http://{there}/frame"></iframe>
        <img src="/?to=http://{there}/redirected"><img src="http://preview.test:{elsewhere.port}/for-captures">
        <script>fetch("http://{there}/post", {{method: "POST"}}); fetch("https://{there}/");
        new WebSocket("ws://{there}/socket")</script>""")
    wanted = {
        *(f"GET http://{there}/{path}" for path in ("image", "frame", "redirected")),
        f"GET http://preview.test:{elsewhere.port}/for-captures",
        f"POST http://{there}/post",
        f"https://{there}",
        f"GET ws://{there}/socket",
    }
    assert_refusals_are_told(agent, agent.open(site.url + page), wanted)
    assert elsewhere.connections == 0


@pytest.mark.parametrize("target", ["_self", "_blank"])
@pytest.mark.parametrize("address", ["http://outside.test:{port}/link", "file://{file}", "made-up:thing"])
def test_link_that_leads_away_is_refused_and_listed(agent, site, elsewhere, folder, address, target):
    (folder / "private.txt").write_text("not for the agent")
    address = address.format(port=elsewhere.port, file=folder / "private.txt")
    agent.open(site.url + site.put(f'<a href="{address}" target="{target}">Away</a>'))
    assert_refusals_are_told(agent, agent.call("local_browser_click", target="text=Away"), [address])
    assert "not for the agent" not in agent.tree()
    assert elsewhere.connections == 0


@pytest.mark.parametrize("address", ["http://outside.test:{port}/moved", "file://{file}"])
def test_redirect_that_leads_away_is_refused_and_listed(agent, site, elsewhere, folder, address):
    address = address.format(port=elsewhere.port, file=folder / "private.txt")
    failure = agent.fail("local_browser_open", url=f"{site.url}/?to={address}")
    assert any(address in each for each in failure["refused"]), failure.text
    assert elsewhere.connections == 0


def test_browser_that_died_is_replaced(agent, site, folder):
    page = site.url + site.put(FORM)
    agent.open(page)
    (server,) = [
        child for child in psutil.Process().children() if "mcp" in child.cmdline() and child.cwd() == str(folder)
    ]
    kill_together(browsers(server.children(recursive=True)))
    assert "Chromium has ended" in agent.fail("local_browser_snapshot").text
    assert "Call local_browser_open first" in agent.fail("local_browser_snapshot").text
    assert agent.open(page)["title"] == "Order"


def test_page_whose_script_never_returns_is_given_up(agent, site):
    agent.open(site.url + site.put("<button onclick='for (;;);'>Go</button>"))
    assert "The click failed: Timeout" in agent.fail("local_browser_click", target="button").text
    assert agent.open(site.url + site.put(FORM))["title"] == "Order"


def test_browser_that_does_not_answer_is_ended(tmp_path, site, monkeypatch):
    with in_process(tmp_path) as agent:
        agent.open(site.url + site.put("<body onkeydown='for (;;);'>"))
        stuck = browsers(psutil.Process().children(recursive=True))
        stuck = [each for each in stuck if str(agent.session.scratch) in " ".join(each.cmdline())]
        monkeypatch.setattr(remote, "PATIENCE", 1)
        assert "did not answer for 1 s and was ended" in agent.fail("local_browser_press", key="a").text
        assert_all_end(stuck)


def test_browsing_leaves_nothing_in_the_project(agent, site, folder):
    agent.open(site.url)
    assert not (folder / ".proofkit").exists()
