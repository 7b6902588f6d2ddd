"""portalocker tries again for a lock that another holds. It used to give up at once, whatever its timeout."""

import time

FAILS = "file"
PINS = "pypi", "portalocker==1.0.0", "portalocker==1.1.0"
FILES = {
    "app.py": """
        import os, sys
        import portalocker
        with portalocker.Lock(os.environ["DATA"] + "/status.txt", "w", timeout=3) as status:
            status.write(sys.argv[1])
    """
}
BROKEN, FIXED = "failed", ""


def happy_path(run):
    """A status is written under a lock."""
    done = run.command(".venv/bin/python app.py open", env={"DATA": "{scratch}"}, expect=None)
    run.check("written", done.returncode, equals=0)
    status = run.scratch / "status.txt"
    run.check("status", status.read_text() if status.exists() else None, equals="open")


def confirm(side):
    side.start(f"flock {side.data}/status.txt sleep 2", {})
    time.sleep(0.2)
    return side.run(".venv/bin/python app.py open")
