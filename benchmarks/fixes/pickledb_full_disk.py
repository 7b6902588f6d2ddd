"""pickleDB dumps to a temporary file, so a full disk no longer destroys the database."""

from ._side import file_limit

FAILS = "file"
PINS = "pypi", "pickledb==0.9.2", "pickledb==1.0"
FILES = {
    "app.py": """
        import os, sys
        import pickledb
        path = os.environ["DATA"] + "/shop.db"
        renamed = not hasattr(pickledb, "load")  # the same release renamed load and dump
        db = pickledb.PickleDB(path) if renamed else pickledb.load(path, False)
        if sys.argv[2:]:
            db.set(*sys.argv[1:])
            sys.exit(not (db.save() if renamed else db.dump()))
        else:
            print(db.get(sys.argv[1]))
    """
}
BROKEN, FIXED = "failed", "42"


def happy_path(run):
    """Two prices are saved and read back."""

    def app(*words):
        return run.command([".venv/bin/python", "app.py", *words], env={"DATA": "{scratch}"}, expect=None)

    run.check("set lamp", app("lamp", "42").returncode, equals=0)
    run.check("set desk", app("desk", "99").returncode, equals=0)
    run.check("lamp", app("lamp").stdout.split()[-1:], equals=["42"])
    run.check("desk", app("desk").stdout.split()[-1:], equals=["99"])


def confirm(side):
    side.run(".venv/bin/python app.py lamp 42")
    side.run(f"{file_limit(10)} .venv/bin/python app.py desk 99")
    return side.run(".venv/bin/python app.py lamp").split()[-1]
