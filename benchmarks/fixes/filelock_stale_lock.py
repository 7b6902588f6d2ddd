"""filelock breaks a soft lock whose holder is dead, which used to lock everyone out for good."""

from ._side import inject

FAILS = "file"
PINS = "pypi", "filelock==3.21.2", "filelock==3.22.0"
FILES = {
    "app.py": """
        import os, sys
        from filelock import SoftFileLock
        path = os.environ["DATA"] + "/guests.txt"
        with SoftFileLock(path + ".lock", timeout=1), open(path, "a+") as guests:
            guests.writelines(name + "\\n" for name in sys.argv[1:])
            guests.seek(0)
            print(*guests.read().split())
    """
}
BROKEN, FIXED = "failed", "Grace"


def happy_path(run):
    """Two guests sign the book."""

    def app(*names):
        return run.command([".venv/bin/python", "app.py", *names], env={"DATA": "{scratch}"}, expect=None)

    run.check("Ada signs", app("Ada").returncode, equals=0)
    run.check("Grace signs", app("Grace").returncode, equals=0)
    run.check("guests", app().stdout.strip(), equals="Ada Grace")


def confirm(side):
    side.run(f"{inject('write', 'signal=KILL', side.data / 'guests.txt')} .venv/bin/python app.py Ada")
    return side.run(".venv/bin/python app.py Grace")
