"""The standard library and functions written in C take faults, on the app's behalf alone."""

import json
import signal
import subprocess

import pytest

from proofkit._errors import UsageError
from proofkit._evidence.events import Tally
from proofkit._faults.locate import locate
from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Exit, Raise, Return
from tests.faults.cell import DEFECT, ask, declared, tell
from tests.faults.test_calls import described
from tests.support.repos import write_files

APP = """
    import attempts
    import asyncio, copy, datetime, inspect, io, os, pathlib, pickle, shutil, socket, sqlite3, subprocess, sys, time
    from os import replace as rename
    from sqlite3 import dbapi2

    db = sqlite3.Connection(":memory:")
    listener = socket.create_server(("127.0.0.1", 0))

    class Mine(sqlite3.Connection):
        opener = open

    def touch(name):
        os.close(os.open(name, os.O_CREAT))
        return name

    def save():
        with open("draft", "w") as draft:
            draft.write("new")
        os.replace("draft", "saved")

    def failure(call):
        try:
            call()
        except OSError as error:
            return [type(error).__name__, error.errno, error.strerror]

    attempts.serve(globals())
"""
CALLS = {
    "os:replace": ["os.replace(touch('a'), 'b')", "rename(touch('a'), 'b')", "pathlib.Path(touch('a')).replace('b')"],
    "builtins:open": ["open('app.py').close()", "pathlib.Path('app.py').read_text()", "Mine.opener('app.py').close()"],
    "socket:socket.connect": ["socket.create_connection(listener.getsockname()).close()"],
    "sqlite3:connect": ["sqlite3.connect(':memory:').close()", "dbapi2.connect(':memory:').close()"],
    "sqlite3:Connection.commit": ["db.commit()", "Mine(':memory:').commit()"],
    "subprocess:Popen": ["subprocess.run(['true'])", "subprocess.Popen(['true']).wait()"],
    "os:makedirs": ["os.makedirs('x', exist_ok=True)"],
    "os.path:getsize": ["os.path.getsize('app.py')"],
    "time:sleep": ["asyncio.run(asyncio.to_thread(time.sleep, 0))"],
    "datetime:datetime.now": ["datetime.datetime.now()"],
    "asyncio:sleep": ["asyncio.run(asyncio.sleep(0))"],
}


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": APP})
    return python_app


def test_each_fires_however_the_app_reaches_it_and_then_works_again(app):
    faults = {target: Fault(target, armed=False) for target in CALLS}
    injector, process = app.aim(*faults.values()), app.start()
    for target, calls in CALLS.items():
        for call in calls:
            ask(process, "0")
            injector.arm(faults[target])
            assert [ask(process, f"[{call}] and 'ok'") for _ in range(2)] == [DEFECT, "ok"], call
        injector.disarm()
    assert process.communicate() == ("", "")
    assert [(tally.calls, tally.hook_missing) for tally in app.events(Tally)] == [
        (2 * len(calls), None) for calls in CALLS.values()
    ]


def test_the_app_cannot_tell_what_is_hooked(app):
    facts = """[
        isinstance(sqlite3.connect(":memory:"), sqlite3.Connection), type(db) is sqlite3.Connection, Mine.__mro__,
        [pickle.loads(pickle.dumps(each)) is each for each in (open, os.replace, type(db), type(db).commit)],
        copy.deepcopy(open) is io.open, os.open in os.supports_dir_fd, shutil.rmtree.avoids_symlink_attacks,
        inspect.isbuiltin(os.replace), inspect.signature(os.replace), os.replace, os.replace.__module__, open.__doc__,
        sorted(vars(type(db))), inspect.isabstract(type(db)), type(subprocess.Popen), len(os.listdir("/dev/fd")),
        attempts.attempt(lambda: setattr(type(db), "x", 1)), attempts.attempt(lambda: os.replace("no", "such")),
    ]"""
    app.write({"app.py": APP.replace("attempts.serve(globals())", f"attempts.show(lambda: repr({facts}))")})
    app.aim(*CALLS, "os:open", defects=0)
    assert app.run() == json.loads(app.plain().stdout)


def test_imports_tracebacks_and_the_hooks_own_files_are_not_counted(app):
    source = """
        import attempts, decimal, library, logging, threading
        def work(): pass
        work()
        logging.basicConfig(stream=__import__("io").StringIO())
        try: 1 / 0
        except ZeroDivisionError: logging.exception("it is shown with its source")
        attempts.show(*[lambda: open("app.py").close()] * 2)
    """
    app.write({"app.py": source, "site-packages/library.py": "open(__file__).close()"})
    app.aim("builtins:open", Fault("app.py:work", Return(0)), *map(Fault, ["os:stat", "os:replace", "os:write"]))
    assert app.run(PYTHONPATH="site-packages") == [DEFECT, None]
    assert [tally.calls for tally in app.events(Tally)] == [2, 1, 0, 0, 0]


def test_a_test_runners_own_calls_are_not_counted(cell):
    cell.write({"test_it.py": "def test_it():\n    open(__file__).close()"})
    cell.aim("builtins:open", defects=0)
    assert cell.start("{python} -m pytest --junitxml=out.xml", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").wait() == 0
    assert [call["frames"] for call in described(cell)] == [[["test_it", "test_it.py", 2, False]]]


def test_exit_between_the_write_and_the_rename_is_one_line(app):
    app.aim(Fault("os:replace", Exit(), caller="save"))
    process = app.start()
    assert ask(process, "os.replace(touch('a'), 'b')") is None
    tell(process, "save()")
    assert process.wait() == -signal.SIGKILL
    assert ((app.checkout / "draft").read_text(), (app.checkout / "saved").exists()) == ("new", False)
    [call] = described(app)
    assert (call["frames"][0], call["values"]) == (["save", "app.py", 19, False], [["src", "draft"], ["dst", "saved"]])


def test_at_exit_the_work_is_done_and_return_and_taps_apply(app):
    injector = app.aim(
        Fault("os:replace", at="exit"), Fault("os:getlogin", Return("somebody")), tap := Tap("os:getlogin")
    )
    process = app.start()
    assert [ask(process, call) for call in ("save()", "os.getlogin()")] == [DEFECT, "somebody"]
    assert ((app.checkout / "saved").read_text(), injector.tapped(tap)) == ("new", "somebody")


@pytest.mark.parametrize(
    ("target", "when", "missed", "met"),
    [
        ("builtins:open", "'r' in mode and file == 'a'", "open('a', 'w').close()", "open(file='a')"),
        ("socket:socket.connect", "address[1] == 1", CALLS["socket:socket.connect"][0], "listener.connect(('', 1))"),
        ("sqlite3:Connection.execute", "'2' in args[0]", "db.execute('select 1').close()", "db.execute('select 2')"),
        ("subprocess:Popen", "args[0] == 'false'", "subprocess.call(['true']) or None", "subprocess.call(['false'])"),
    ],
)
def test_when_knows_the_arguments_by_their_documented_names(app, target, when, missed, met):
    app.aim(Fault(target, when=when))
    process = app.start()
    assert [ask(process, missed), ask(process, met)] == [None, DEFECT]


def test_a_when_that_names_no_argument_is_told_the_names(app):
    app.aim(Fault("os:replace", when="path"))
    ask(app.start(), "save()")
    assert "It can use args, kwargs, src, dst" in app.breakages[0]


def test_errors_have_their_errno(app):
    effects = [Raise("OSError", args=[28, "No space left on device"]), Raise("PermissionError"), Raise("TimeoutError")]
    app.aim(*(Fault("builtins:open", effect, caller="save") for effect in effects))
    process = app.start()
    assert [ask(process, "failure(save)") for _ in effects] == [
        ["OSError", 28, "No space left on device"],
        ["PermissionError", 13, "injected defect"],
        ["TimeoutError", None, None],
    ]


def test_a_dependencys_function_is_found_where_the_package_offers_it(app):
    subprocess.run([app.python, "-m", "venv", "--without-pip", app.checkout / ".venv"], check=True)
    package = {
        "client/__init__.py": "from .core import Client, get\nfrom _csv import list_dialects",
        "client/core.py": "class Base:\n def send(self): pass\nclass Client(Base): pass\ndef get(): return 'ok'",
    }
    write_files(next(app.checkout.glob(".venv/lib/python*/site-packages")), package)
    with pytest.raises(UsageError, match=r"no function gett in client of the build's Python .*\nDid you mean get\?"):
        locate(declared("client:gett"), app.checkout, "base")
    app.aim("client:get", "client.core:get", "client:Client.send", "client:list_dialects")
    process = app.start(".venv/bin/python app.py")
    calls = ["get()", "get()", "get()", "Client().send()", "list_dialects()"]
    assert [ask(process, f"__import__('client').{call}") for call in calls] == [DEFECT, DEFECT, "ok", DEFECT, DEFECT]


def test_a_target_whose_module_the_app_never_imports_is_not_loaded(app):
    app.write({"app.py": "import sys; print(int(bool({'sqlite3', 'socket', 'smtplib'} & set(sys.modules))))"})
    app.aim("sqlite3:connect", "socket:socket.connect", "smtplib:SMTP.connect", "psycopg2:connect", defects=0)
    assert (app.run(), app.breakages) == (0, [])


@pytest.mark.parametrize(
    ("aimed", "words"),
    [
        ("os:replce", "Did you mean replace"),
        ("sqlite3:commit", "Did you mean Connection.commit?"),
        ("os.pth:exists", "no module os.pth in Python"),
        ("sqlite3:Connection", "no __init__ in Python. Name one of its methods"),
        ("sqlite3:Cursor.__next__", "directly in C"),
        ("os:environ.get", "Name the method of its class: os:_Environ.get."),
        ("os:sep", "sep is not a function"),
        ("builtins:len", "only open, print and input"),
        (Fault("subprocess:Popen", Return(None)), "is a class"),
        (Tap("glob:_iglob"), "is a generator"),
    ],
)
def test_one_that_cannot_work_is_refused_before_any_cell(tmp_path, aimed, words):
    with pytest.raises(UsageError) as refusal:
        locate(declared(aimed), tmp_path, "base")
    assert words in str(refusal.value)
