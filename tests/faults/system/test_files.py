"""Each failure of a file, as the app's own library reports it."""

import os
import signal
import sqlite3
import subprocess

import pytest

from proofkit import Fault, File
from proofkit._evidence.events import Frame
from proofkit.effects import DiskError, DiskFull, Exit, Locked, PowerCut
from tests.faults.system.cell import FULL, IO_ERROR
from tests.support.tools import TOOLS, tool

SAVE = """
    def save(text, sync=False):
        with open("notes.new", "w") as file:
            file.write(text)
            file.flush()
            if sync:
                os.fsync(file)
        os.replace("notes.new", "notes")
"""


def cut_power(cell):
    with cell.injector.system.power_cut():
        pass


def test_a_disk_fills_in_the_middle_of_a_write_and_has_room_for_the_next_try(cell):
    cell.aim(Fault(File("notes"), DiskFull()))
    code = """
        notes = Path("notes")
        show(lambda: notes.write_text("12345678"), notes.read_text, lambda: notes.write_text("ab"))
    """
    assert cell.in_python(code) == [FULL, "1234", 2]
    assert cell.tally.log[0].frames[0] == Frame("<lambda>", "app.py", 3)


def test_the_rest_of_a_short_write_lands_behind_its_first_half(cell):
    cell.aim(Fault(File("notes"), DiskFull()))
    code = """
        file = os.open("notes", os.O_WRONLY | os.O_CREAT)
        show(lambda: os.write(file, b"12345678"), lambda: os.write(file, b"5678"), lambda: os.lseek(file, 0, 1),
             lambda: open("notes", "a").close(), lambda: os.write(file, b"5678"), lambda: os.get_inheritable(file))
    """
    assert cell.in_python(code) == [4, FULL, 4, None, 4, False]
    assert cell.read("notes") == "12345678"


def test_a_full_disk_leaves_the_app_its_lock(cell):
    cell.aim(Fault(File("notes"), DiskFull()))
    code = """
        import fcntl
        fcntl.flock(file := os.open("notes", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
        show(lambda: os.write(file, b"12345678"), lambda: fcntl.flock(open("notes"), fcntl.LOCK_EX | fcntl.LOCK_NB))
    """
    assert cell.in_python(code) == [FULL, "BlockingIOError: [Errno 11] Resource temporarily unavailable"]


def test_each_kind_of_access_gives_its_own_error(cell):
    cell.write({"read": "", "open": "", "overwrite": "old"})
    accesses = ("read", "open", "write", "overwrite", "sync", "rename")
    cell.aim(*(Fault(File(on, on=on), DiskError()) for on in accesses), Fault(File("create", on="create"), DiskFull()))
    code = """
        show(lambda: open("read"), lambda: open("open", "a"), lambda: Path("write").write_text("new"),
             lambda: os.write(os.open("overwrite", os.O_RDWR), b"new"), lambda: os.fsync(open("sync", "w")),
             lambda: os.rename("read", "rename"), lambda: open("create", "w"))
    """
    assert [each.split(": '")[0] for each in cell.in_python(code)] == [*[IO_ERROR] * 6, FULL]
    assert (cell.read("overwrite"), (cell.checkout / "create").exists()) == ("old", False)


@pytest.mark.parametrize(
    ("journal_mode", "fault", "error"),
    [
        ("delete", Fault(File("shop.db*"), DiskFull()), "database or disk is full"),
        ("delete", Fault(File("shop.db*", on="sync"), DiskError()), "disk I/O error"),
        ("delete", Fault(File("shop.db", on="lock"), Locked(), times="all"), "database is locked"),
        ("wal", Fault(File("shop.db*", on="lock"), Locked(), times="all", caller="order"), "database is locked"),
    ],
    ids=["full", "fsync", "locked", "locked log"],
)
def test_sqlite_gives_its_own_errors_from_inside_c(cell, journal_mode, fault, error):
    database = sqlite3.connect(cell.checkout / "shop.db", isolation_level=None)
    database.executescript(f"pragma journal_mode = {journal_mode}; create table orders (item)")
    database.close()
    cell.aim(fault)
    code = """
        import sqlite3
        def order():
            with database: database.execute("insert into orders values (1)")
        database = sqlite3.connect("shop.db", timeout=0.02)
        if JOURNAL_MODE == "wal": database.execute("select * from orders")
        show(order)
    """
    assert cell.in_python(code.replace("JOURNAL_MODE", repr(journal_mode))) == [f"OperationalError: {error}"]
    assert cell.tally.log[0].frames[0] == Frame("order", "app.py", 4)


@pytest.mark.parametrize(
    ("name", "on", "draft"), [("notes.new", "write", ""), ("notes.new", "sync", "new"), ("notes", "rename", "new")]
)
def test_a_kill_comes_just_before_each_step_of_a_write(cell, name, on, draft):
    cell.write({"notes": "old"})
    cell.aim(Fault(File(name, on=on), Exit()))

    assert cell.command(cell.python_file(f"{SAVE}\n    save('new', sync=True)")).returncode == -signal.SIGKILL
    assert (cell.read("notes"), cell.read("notes.new")) == ("old", draft)


@pytest.mark.parametrize(
    ("code", "undo_renames", "left"),
    [
        ("save('new')", False, ""),
        ("save('new', sync=True)", False, "new"),
        ("save('new'); os.sync()", False, "new"),
        ("save('new', sync=True)", True, "old"),
        ("save('new', sync=True); os.fsync(os.open('.', 0))", True, "new"),
        ("os.rename('notes', 'backup'); save('new', sync=True)", True, "old"),
    ],
)
def test_a_power_cut_leaves_what_was_synced(cell, code, undo_renames, left):
    cell.write({"notes": "old"})
    cell.aim(Fault(File("notes"), PowerCut(undo_renames=undo_renames)))
    cell.in_python(f"{SAVE}\n    {code}; show()")
    cut_power(cell)

    assert (cell.fired, cell.read("notes")) == (1, left)


def test_node_meets_the_failures_on_its_thread_pool_and_they_keep_its_lines(cell):
    cell.aim(Fault(File("a"), DiskFull()), Fault(File("b"), DiskFull()), Fault(File("c", on="sync"), DiskError()))
    code = """
        async function save() { await fs.promises.writeFile("a", "12345678"); }
        attempt(save, () => fs.writeFileSync("b", "1234"), async () => (await fs.promises.open("c", "w")).sync(),
                () => fs.readFileSync("a", "utf8"));
    """
    assert cell.in_node(code) == ["ENOSPC", "ENOSPC", "EIO", "1234"]
    assert cell.tally.log[0].frames[0] == Frame("save", "app.cjs", 2)


def test_a_static_program_in_c_needs_no_hook(cell):
    code = """
        #include <stdio.h>
        #include <sys/file.h>
        int main(void) {
            FILE *notes = fopen("notes", "w");
            if (flock(fileno(notes), LOCK_EX | LOCK_NB)) perror("lock");
            fputs("12345678", notes);
            if (fclose(notes)) perror("close");
        }
    """
    cell.aim(Fault(File("notes"), DiskFull()), Fault(File("notes", on="lock"), Locked()))
    said = cell.command(cell.compiled(code, "-static")).stderr

    assert said == "lock: Resource temporarily unavailable\nclose: No space left on device\n"
    assert cell.read("notes") == "1234"


def test_a_program_in_go_needs_no_hook(cell):
    code = """
        package main
        import "os"
        func main() { println(os.WriteFile("notes", []byte("12345678"), 0o600).Error()) }
    """
    cell.write({"app.go": code})
    env = os.environ | {"GOCACHE": str(TOOLS / "go-cache"), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    subprocess.run([tool("go"), "build", "app.go"], cwd=cell.checkout, env=env, check=True)
    cell.aim(Fault(File("notes"), DiskFull()))

    assert cell.command("./app").stderr == "write notes: no space left on device\n"


def test_a_file_is_named_by_its_real_name_or_by_its_steady_one(cell):
    names = ("~/2026-01-31.csv", "$TMPDIR/{random}", "logs/*.log", "draft")
    cell.aim(*(Fault(File(name), DiskError()) for name in names))
    code = """
        import tempfile
        os.mkdir("logs")
        tempfile.tempdir = os.environ["TMPDIR"]
        show(lambda: (Path.home() / "2026-01-31.csv").write_text("a"), lambda: os.write(tempfile.mkstemp()[0], b"a"),
             lambda: Path("logs/a.log").write_text("a"), lambda: os.write(os.open("draft", 0o301), b"a"))
    """
    assert cell.in_python(code) == [IO_ERROR] * 4


def test_a_caller_is_told_apart_after_a_long_loop_on_the_same_file(cell):
    cell.aim(Fault(File("log"), DiskError(), caller="finish"))
    code = """
        log = os.open("log", os.O_WRONLY | os.O_CREAT)
        def finish(): os.write(log, b"end")
        for _ in range(60): os.write(log, b".")
        show(finish)
    """
    assert cell.in_python(code) == [IO_ERROR]


def test_a_fault_with_a_step_waits_for_that_step(cell):
    cell.aim(Fault(File("notes"), DiskError(), step="second"))
    results = []
    for step in ("first", "second", "third"):
        cell.injector.begin_step(step)
        results += cell.in_python('show(lambda: Path("notes").write_text("a"))')

    assert results == [1, IO_ERROR, 1]


def test_a_hundred_lines_that_make_one_access_in_turn_are_told_apart_also_after_a_loop(cell):
    cell.write({"word": "word"})
    cell.trace()
    loop = "import time\nfor _ in range(300): Path('word').read_text()\ntime.sleep(0.01)\n"
    cell.command(cell.python_file(loop + "Path('word').read_text()\n" * 100))
    lines = [each.frames[0].line for each in cell.traced if each.access.subject == "word"]
    assert lines == [3] * 300 + list(range(5, 105))
