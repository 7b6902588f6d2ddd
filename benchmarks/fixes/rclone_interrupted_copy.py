"""rclone (Go) copies to a .partial file and renames it, so a copy that fails no longer destroys the earlier one."""

from ._side import file_limit

FAILS = "file"
PINS = "conda", "rclone=1.61.1", "rclone=1.63.1"
FILES = {}
BROKEN, FIXED = None, "lamp,41\n"


def happy_path(run):
    """A backup is brought up to date."""
    backup = run.write("backup/prices.csv", "lamp,41\n" * 4000)
    run.write("shop/prices.csv", "lamp,42\n" * 5000)
    done = run.command(".env.d/bin/rclone copy {scratch}/shop {scratch}/backup", expect=None)
    run.check("copied", done.returncode, equals=0)
    lines = backup.read_text().splitlines() if backup.exists() else []
    run.check("backup", [len(lines), lines[:1]], equals=[5000, ["lamp,42"]])


def confirm(side):
    new, backup = side.data / "new.csv", side.data / "backup.csv"
    new.write_text("lamp,42\n" * 5000)
    backup.write_text("lamp,41\n")
    side.run(f"{file_limit(1000)} .env.d/bin/rclone copyto {new} {backup}")
    return backup.read_text() if backup.exists() else None
