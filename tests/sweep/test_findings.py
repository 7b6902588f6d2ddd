"""What a sweep makes of a change, on real apps."""

import shlex

import pytest

from tests.support.cli import proofkit
from tests.support.docs import examples
from tests.support.repos import make_repo, write_files
from tests.sweep.apps import Swept, app_repo, node_app, python_app

SERVERS = """
peer = run.server("peer", "{python} app.py")
app = run.server("app", "{python} app.py", env={"PEER": peer.url})
"""

# Head mends `rate`, which hid an outage behind a 0, and hides one in `price`. It has an attempt fewer in `stock`, and
# keeps nothing to fall back on in `motto`.
READS = """
known = {}
def read(name):
    return open(name + ".txt").read()
def rate():
    try:
        return read("rate")
    except OSError:
        %s
def price():
    try:
        return read("price")
    except OSError:
        %s
def stock():
    for left in reversed(range(%d)):
        try:
            return read("stock")
        except OSError:
            if not left:
                raise
def motto():
    try:
        known[%r] = text = read("motto")
    except OSError:
        text = known["motto"]
    return text
"""


def test_a_wrong_value_is_harm_and_an_error_is_not_and_attempts_and_later_calls_count(tmp_path):
    names = ["rate", "price", "stock", "motto"]
    base = python_app(READS % ("return 0", "raise", 3, "motto")) | {f"{name}.txt": "42" for name in names}
    steps = 'app = run.server("app", "{python} app.py")\n'
    steps += "".join(
        f'run.check("{n} {i}", app.get("/{n}").text, equals="42")\n' for i, n in enumerate([*names, "motto"])
    )
    swept = Swept(app_repo(tmp_path, base, python_app(READS % ("raise", "return 0", 2, "last")), steps), expect=3)
    assert swept.harms == {
        ("fix", "rate"): ["wrong value"],
        ("regression", "price"): ["wrong value"],
        ("regression", "stock"): [],
        ("regression", "motto"): [],
    }
    assert swept.found["regression", "stock"]["failure"] == "an I/O error, 2 times in a row"
    swept.run_again()


NOTES = """
const FILE = HOME + "/notes";
routes.notes = () => (fs.existsSync(FILE) ? fs.readFileSync(FILE, "utf8") : "");
routes.add = async function add() {
  %s
};
"""


def test_a_step_that_fails_may_not_take_earlier_data_with_it(tmp_path):
    safe = 'await fs.promises.writeFile(FILE + ".new", routes.notes() + "tea;"); fs.renameSync(FILE + ".new", FILE);'
    steps = """
        app = run.server("app", "node app.cjs")
        run.check("first", app.post("/add").status, equals=200)
        run.check("second", app.post("/add").status, equals=200)
        run.check("notes", app.get("/notes").text, equals="tea;tea;")
    """
    head = node_app(NOTES % 'await fs.promises.writeFile(FILE, routes.notes() + "tea;");')
    swept = Swept(app_repo(tmp_path, node_app(NOTES % safe), head, steps), expect=3)
    assert swept.harms == {("regression", "add"): ["damaged"]}
    swept.run_again()


def test_polls_after_a_failed_step_are_held_to_those_after_a_request_that_never_arrived(tmp_path):
    safe = 'fs.writeFileSync(FILE + ".new", "tea;"); fs.renameSync(FILE + ".new", FILE);'
    steps = """
        app = run.server("app", "node app.cjs")
        run.check("added", app.post("/add").status, equals=200)
        run.check("whole", run.until(lambda: app.get("/notes").text in ("", "tea;"), timeout=0.5))
        run.check("notes", app.get("/notes").text, equals="tea;")
    """
    base = node_app(NOTES % 'fs.writeFileSync(FILE, "tea;");')
    swept = Swept(app_repo(tmp_path, base, node_app(NOTES % safe), steps), expect=0)
    assert swept.harms == {("fix", "add"): ["damaged"]}


def test_a_retry_that_mends_one_failure_and_doubles_a_charge_under_another_is_shown_as_both(tmp_path):
    app = "charges = []\ndef charge(): charges.append(1)\ndef count(): return len(charges)\ndef pay():\n    %s"
    send = 'urlopen(PEER + "/charge", b"", timeout=1).read()'
    retried = f"try: {send}\n    except OSError: {send}"
    steps = SERVERS + 'run.check("paid", app.post("/pay").status, equals=200)\n'
    steps += 'run.check("charges", peer.get("/count").text, equals="1")'
    swept = Swept(app_repo(tmp_path, python_app(app % send), python_app(app % retried), steps), expect=3)
    assert swept.harms == {("regression", "pay"): ["doubled"], ("fix", "pay"): []}
    assert "It is also a fix" in (swept.out / "report.md").read_text()


@pytest.mark.parametrize("head_only", [False, True], ids=["a change", "head alone"])
def test_a_new_harm_is_a_regression_whatever_base_did(tmp_path, head_only):
    app = """
        routes.order = function order() { fs.promises.writeFile(HOME + "/order", "book")%s; };
        routes.size = () => fs.statSync(HOME + "/order").size;
    """
    steps = """
        app = run.server("app", "node app.cjs")
        run.check("accepted", app.post("/order").status, equals=200)
        run.check("kept", app.get("/size").text, equals="4")
    """
    repo = app_repo(tmp_path, node_app(app % ".catch(() => {})"), node_app(app % ""), steps)
    swept = Swept(repo, *["--head-only"] * head_only, expect=0 if head_only else 3)
    assert swept.found["weakness" if head_only else "regression", "order"]["symptom"] == "the server app dies"


def test_a_command_that_hides_a_failed_save_and_a_handler_that_no_outage_reaches(tmp_path):
    app = """
        import sys
        class Busy(Exception): pass
        def rate():
            return 2
        def price():
            try:
                return 21 * rate()
            except %s:
                return 42
        def add(path):
            try:
                with open(path, "w") as file:
                    file.write(str(price()))
            except OSError as error:
                %s
        add(sys.argv[1])
    """
    steps = """
        run.command("{python} 'old (copy)/app.py' {scratch}/note")
        run.check("kept", (run.scratch / "note").read_text(), equals="42")
    """
    base, head = ({"old (copy)/app.py": app % each} for each in (("Busy", "raise"), ("Busy", "pass")))
    head["old (copy)/app.py"] = head["old (copy)/app.py"].replace("except Busy", "except UnicodeError")
    swept = Swept(app_repo(tmp_path, base, head, steps), expect=3)
    assert {key: (each["file"], each["failure"]) for key, each in swept.found.items()} == {
        ("regression", "add"): ("old (copy)/app.py", "a full disk"),
        ("regression", "price"): ("old (copy)/app.py", "the error Busy"),
    }
    swept.run_again()
    proofkit("verify", swept.out, expect=0)


def test_the_manuals_happy_path_finds_a_hidden_write_and_exports_it_as_shown(tmp_path):
    app = """
        def order():
            try:
                (HOME / "orders").write_text("1")
            except OSError:
                %s
        def orders():
            return (HOME / "orders").read_text() if (HOME / "orders").exists() else 0
    """
    repo = make_repo(tmp_path / "app", python_app(app % "raise"), python_app(app % "pass"))
    write_files(repo, {"proof.py": examples("sweep.md", "python")[0]})
    proofkit(*shlex.split(examples("sweep.md", "sh")[1])[1:], cwd=repo, expect=3)
    assert examples("sweep.md", "text")[0] in (repo / "evidence/sweep-results/regression_order.py").read_text()


def test_a_command_that_retries_for_ever_is_stuck_long_before_its_timeout(tmp_path):
    app = "class Busy(Exception): pass\ndef take(): return 1\ndef work():\n    while True:\n        %s\nprint(work())\n"
    base, head = ({"app.py": app % body} for body in ("return take()", "try: return take()\n        except Busy: pass"))
    steps = 'run.check("job", run.command("{python} app.py", expect=None, timeout=3600).stdout, equals="1\\n")'
    swept = Swept(app_repo(tmp_path, base, head, steps), expect=3)
    assert swept.harms == {("regression", "work"): ["hang"], ("fix", "work"): []}


def test_a_failed_command_is_held_to_the_files_that_it_found_and_not_to_what_it_said(tmp_path):
    """The file is code, as a formatter's is. Base says other things than a command that never ran, and does no harm."""
    app = """
        import os, sys
        def rewrite(path):
            try:
                with open(path + %r, "w") as file:
                    file.write("new = 2")
                file.name == path or os.replace(file.name, path)
            except OSError:
                print("sorry")
                sys.exit(2)
            print("done")
        rewrite(sys.argv[1])
    """
    steps = """
        done = run.command(["{python}", "app.py", file := run.write("code.py", "old = 1")])
        run.check("code", file.read_text(), equals="new = 2")
        run.check("said", done.stdout, equals="done\\n")
        run.check("status", done.returncode, equals=0)
    """
    swept = Swept(app_repo(tmp_path, {"app.py": app % ".new"}, {"app.py": app % ""}, steps), expect=3)
    assert swept.harms == {("regression", "rewrite"): ["damaged"]}
    assert "'code' is \"new\"" in swept.found["regression", "rewrite"]["symptom"]


def test_a_temporary_file_that_a_failed_rename_leaves_behind_is_found_with_no_check_for_it(tmp_path):
    app = """
        import os, sys
        def save(path):
            with open(path + ".new", "w") as file:
                file.write("tea")
            try:
                os.replace(path + ".new", path)
            except OSError:
                %s
                raise
        save(sys.argv[1])
    """
    steps = 'run.check("saved", run.command("{python} app.py {scratch}/note").returncode, equals=0)'
    base, head = ({"app.py": app % each} for each in ('os.remove(path + ".new")', "pass"))
    swept = Swept(app_repo(tmp_path, base, head, steps), expect=3)
    assert swept.harms == {("regression", "save"): ["stray file"]}
    swept.run_again()


def test_an_attempt_fewer_at_a_busy_peer_is_found(tmp_path):
    app = """
        import os, socket
        def price():
            for _ in range(%d):
                peer = socket.create_connection(("127.0.0.1", os.environ["PEER"]))
                peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
                if (status := int(peer.recv(99).split()[1])) != 503:
                    return status if status == 200 else exit(1)
            exit(1)
        print(price())
    """
    steps = """
        peer = run.server("peer", "{python} -m http.server --bind 127.0.0.1 --directory {home} {port}")
        run.check("price", run.command("{python} app.py", env={"PEER": str(peer.port)}).stdout, equals="200\\n")
    """
    base, head = ({"app.py": app % each} for each in (3, 2))
    swept = Swept(app_repo(tmp_path, base, head, steps), expect=3)
    assert swept.found["regression", "price"]["failure"] == "a 503 answer, 2 times in a row"
