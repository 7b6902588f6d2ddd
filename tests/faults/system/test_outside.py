"""No failure may harm a file outside the cell, and no secret may reach a name."""

import os
import re

import pytest

from proofkit import Child, Fault, File
from proofkit.effects import DiskFull, Exit, PowerCut
from tests.faults.system.cell import FULL, Shop

LINKS = pytest.mark.parametrize("link", ["symlink", "link"])


@pytest.fixture
def diary(cell):
    (file := cell.outside / "diary").write_text("precious")
    cell.variables["DIARY"] = str(file)
    return file


@LINKS
def test_a_write_through_a_link_out_of_the_checkout_is_spared(cell, diary, link):
    getattr(os, link)(diary, cell.checkout / "notes")
    cell.aim(Fault(File("*"), DiskFull(), times="all"))

    assert cell.in_python('show(lambda: Path("notes").write_text("12345678"))') == [8]
    assert (diary.read_text(), cell.fired, [kind for kind, _ in cell.spared]) == ("12345678", 0, ["file"])


@LINKS
@pytest.mark.parametrize("undo_renames", [False, True])
def test_a_power_cut_does_not_follow_a_link_that_took_a_files_place(cell, diary, link, undo_renames):
    cell.write({"notes": "old"})
    cell.aim(Fault(File("*"), PowerCut(undo_renames=undo_renames)))
    code = f"""
        with open("notes", "a") as notes: notes.write(" and new")
        os.{link}(os.environ["DIARY"], "link")
        os.replace("link", "notes")
        show()
    """
    cell.in_python(code)
    with cell.injector.system.power_cut():
        pass

    assert (cell.fired, diary.read_text()) == (1, "precious")


def test_a_power_cut_leaves_alone_what_was_moved_out_of_the_cell_or_into_it(cell, diary):
    (cell.outside / "letter").write_text("also precious")
    cell.aim(Fault(File("*"), PowerCut(undo_renames=True)))
    code = """
        diary = Path(os.environ["DIARY"])
        for name in ("draft", "inbox"): Path(name).write_text("new")
        os.replace("draft", diary)
        os.replace(diary.with_name("letter"), "inbox")
        show()
    """
    cell.in_python(code)
    with cell.injector.system.power_cut():
        pass

    assert (cell.fired, diary.read_text(), cell.read("inbox")) == (1, "new", "also precious")


def test_a_half_written_file_is_not_renamed_over_one_outside(cell, diary):
    cell.aim(Fault(File("draft"), DiskFull()))
    code = """
        import shutil
        show(lambda: Path("draft").write_text("12345678"), lambda: bool(shutil.move("draft", os.environ["DIARY"])))
    """
    assert cell.in_python(code) == [FULL, True]
    assert (diary.read_text(), cell.spared) == ("precious", [("file", str(diary))])


@pytest.mark.parametrize(
    ("opening", "effect"),
    [
        ('open(DIARY, "w")', DiskFull()),
        ('open(DIARY, "r+"); diary.truncate(0)', DiskFull()),
        ('open(DIARY, "a")', Exit()),
        ('open(DIARY + ".py", "w")', Exit()),
    ],
)
def test_nothing_fires_while_a_file_outside_could_be_left_half_written(cell, diary, opening, effect):
    cell.aim(Fault(File("notes"), effect))
    code = f"""
        DIARY = os.environ["DIARY"]
        diary = {opening}
        show(lambda: Path("notes").write_text("12"))
    """
    assert (cell.in_python(code), cell.fired, cell.spared[0][0]) == ([2], 0, "writer")


def test_neither_parent_nor_child_is_killed_while_another_child_writes_outside(cell, diary):
    cell.aim(Fault(File("notes"), Exit()), Fault(Child("true"), Exit()))
    code = """
        import subprocess
        copier = subprocess.Popen(["tee", os.environ["DIARY"]], stdin=-1, stdout=-1, bufsize=0)
        copier.stdin.write(b"first, "), copier.stdout.read(1)
        show(lambda: Path("notes").write_text("12"), lambda: subprocess.call("true"))
        copier.communicate(b"second")
    """
    assert (cell.in_python(code), diary.read_text()) == ([2, 0], "first, second")


def test_no_part_of_a_secret_is_in_the_trace(cell):
    secret = "purple_4711_walrus"  # its middle looks like an id
    cell.journal.add_secret("key", secret)
    cell.trace()
    cell.peer(Shop())
    code = f"""
        import http.client, subprocess
        Path("{secret}.json").write_text("a")
        os.symlink("/bin/true", "{secret}"), subprocess.call("./{secret}")
        peer = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER"]))
        for target in ("/keys/{secret}", "/?q=walrus", "http://me:walrus@localhost/", "/bot1:purple-walrus_x/send"):
            peer.request("GET", target), peer.getresponse().read()
        show()
    """
    cell.in_python(code)

    assert [str(each.access) for each in cell.traced] == [
        "[secret:key].json (create)",
        "[secret:key].json (write)",
        "[secret:key] (start)",
        "peer (connect)",
        "peer GET /keys/[secret:key]",
        "peer GET /",
        "peer GET http://localhost/",
        "peer GET /{random}/send",
    ]


def test_no_power_cut_comes_while_any_server_that_it_would_kill_writes_outside(cell, diary):
    cell.aim(Fault(File("*"), PowerCut()))
    code = 'diary = open(os.environ["DIARY"], "a"); Path("first").write_text("a"); print("open"); input()'
    cell.programs.server("diarist", cell.python_file(code), env=cell.variables, ready=re.compile("open"))
    cell.in_python('show(lambda: Path("second").write_text("a"))')

    with cell.injector.system.power_cut() as servers:
        assert (servers, cell.fired, cell.spared[-1]) == (set(), 0, ("writer", str(diary)))
