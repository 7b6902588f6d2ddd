"""A Node app in a checkout of its own, started the way that a cell starts it."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.faults.cell import Cell
from tests.support.npm import installed
from tests.support.tools import tool

NODES = (os.environ.get("PROOFKIT_TEST_NODES") or "node").split(":")

# Prints, as one JSON line, what each of `calls` returned or threw.
ATTEMPT = """
async function attempt(...calls) {
  const outcomes = [];
  for (const call of calls) {
    try { outcomes.push(await call()); } catch (error) { outcomes.push(`${error.name}: ${error.message}`); }
  }
  console.log(JSON.stringify(outcomes));
}
"""
DEFECT = "Error: injected defect"


@functools.cache
def version_of(node):
    try:
        printed = subprocess.run([node, "--version"], capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        return (0,)
    return tuple(map(int, printed.strip("v\n").split(".")))


def packages():
    return installed(Path(__file__).with_name("package.json")) / "node_modules"


class App(Cell):
    def __init__(self, node, folder, journal, loop):
        super().__init__(sys.executable, folder, journal, loop)
        self.node = Path(tool(node)).resolve()
        self.env |= {"PATH": f"{self.node.parent}:{os.environ['PATH']}", "TMPDIR": str(folder)}

    @property
    def version(self):
        return version_of(self.node)

    def link_packages(self):
        (self.checkout / "node_modules").symlink_to(packages())

    def plain(self, command):
        """Run it with no hook, as a build step or as the user would, and return what it prints."""
        done = super().plain(command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, command, **options):
        """The JSON on the last line that it prints. Node warns of experimental features, so stderr is let be."""
        process = self.start(command, **options)
        out, err = process.communicate()
        assert process.returncode == 0, out + err
        return json.loads(out.splitlines()[-1])
