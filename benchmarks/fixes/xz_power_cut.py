"""xz (C) syncs the compressed file before it deletes the original, so a power cut no longer loses both."""

FAILS = "file"
PINS = "conda", "xz=5.6.4", "xz=5.8.1"
FILES = {}
BROKEN, FIXED = "failed", "lamp,42"
# A copy of a mounted disk is what a power cut leaves. Syncing the folder stands for the journal's next commit.
POWER_CUT = """
    set -e; xz=$PWD/.env.d/bin/xz; cd $DATA; mkdir disk after
    truncate -s 16M image; mkfs.ext4 -q image; mount -o loop image disk
    echo lamp,42 > disk/prices; sync -f disk
    $xz disk/prices; sync disk; cp image cut
    mount -o loop cut after; cat after/prices || $xz -dc after/prices.xz
"""


def happy_path(run):
    """A file is compressed, and its content can be read back."""
    run.write("prices.csv", "lamp,42\n" * 5000)
    run.check("compressed", run.command(".env.d/bin/xz {scratch}/prices.csv", expect=None).returncode, equals=0)
    unpacked = run.command(".env.d/bin/xz -dc {scratch}/prices.csv.xz", expect=None)
    run.check("content", unpacked.stdout == "lamp,42\n" * 5000)


def confirm(side):
    return side.run(f"unshare --mount sh -c '{POWER_CUT}'")
