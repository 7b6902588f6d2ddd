"""The app of which release 0.2.0 made the sweep in released/."""

from tests.sweep.apps import app_repo, python_app

APP = """
LOCK = threading.Lock()
def motto():
    try:
        return open("motto.txt").read()
    except %s:
        return "onward"
def save():
    LOCK.acquire()
    open(HOME / "note", "w").close()
    LOCK.release()
def order():
    try:
        with open(HOME / "order", "w") as file:
            file.write("book")
    except OSError:
        %s
def show():
    with LOCK:
        return (HOME / "order").exists() and (HOME / "order").stat().st_size
"""
STEPS = """
app = run.server("app", "{python} app.py")
run.check("motto", app.get("/motto").text, equals="onward")
run.check("order", app.post("/order").status, equals=200)
run.check("save", app.post("/save").status, equals=200)
run.check("kept", app.get("/show", timeout=2).text, equals="4")
"""


def repository(folder):
    base = python_app(APP % ("KeyError", "raise")) | {"motto.txt": "onward"}
    return app_repo(folder, base, python_app(APP % ("OSError", "pass")), STEPS)
