"""sqlitedict raises an error when its file cannot be opened, where it used to wait for ever."""

from ._side import inject

FAILS = "file"
PINS = "pypi", "sqlitedict==1.7.0", "sqlitedict==2.0.0"
FILES = {
    "app.py": """
        import os, sys
        from sqlitedict import SqliteDict
        with SqliteDict(os.environ["DATA"] + "/shop.sqlite") as prices:
            if sys.argv[2:]:
                prices[sys.argv[1]] = sys.argv[2]
                prices.commit()
            else:
                print(prices[sys.argv[1]])
    """
}
BROKEN, FIXED = "hung", "failed"


def happy_path(run):
    """A price is saved and read back."""

    def app(*words):
        return run.command([".venv/bin/python", "app.py", *words], env={"DATA": "{scratch}"}, expect=None, timeout=10)

    run.check("set", app("lamp", "42").returncode, equals=0)
    run.check("price", app("lamp").stdout.strip(), equals="42")


def confirm(side):
    side.run(".venv/bin/python app.py lamp 42")
    return side.run(f"{inject('openat', 'error=EIO', side.data / 'shop.sqlite')} .venv/bin/python app.py lamp", 8)
