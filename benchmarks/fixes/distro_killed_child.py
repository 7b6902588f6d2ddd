"""distro does without lsb_release when that fails, where it used to raise an error."""

import os

FAILS = "child"
PINS = "pypi", "distro==1.5.0", "distro==1.6.0"
FILES = {
    "app.py": """
        import distro
        print(sorted(distro.info(best=True)))
    """
}
BROKEN, FIXED = "failed", "['codename', 'id', 'like', 'version', 'version_parts']"


def happy_path(run):
    """The system is described."""
    run.check("described", "version" in run.command(".venv/bin/python app.py", expect=None).stdout)


def confirm(side):
    (side.data / "lsb_release").write_text("#!/bin/sh\nkill -KILL $$\n")
    (side.data / "lsb_release").chmod(0o755)
    return side.run(".venv/bin/python app.py", PATH=f"{side.data}:{os.environ['PATH']}")
