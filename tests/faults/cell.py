"""A Python app in a checkout of its own, started the way that a cell starts it."""

import functools
import json
import os
import subprocess
import sys
from contextlib import ExitStack

from proofkit._evidence.events import Breakage, HookedProgram, Tally
from proofkit._faults.collect import collect
from proofkit._faults.injector import Injector
from proofkit._faults.locate import locate
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.proof import proof
from proofkit._servers.programs import Programs
from tests.support.repos import write_files

PYTHONS = (os.environ.get("PROOFKIT_TEST_PYTHONS") or sys.executable).split(":")
DEFECT = "RuntimeError: injected defect"

# In every checkout as attempts.py.
ATTEMPTS = """
    import json, sys

    def attempt(call):
        try:
            return call()
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def show(*calls):
        print(json.dumps([attempt(call) for call in calls]), flush=True)

    def serve(namespace):
        for line in sys.stdin:
            print(json.dumps(attempt(lambda: eval(line, namespace))), flush=True)
"""


@functools.cache
def version_of(python):
    program = "import sys; print(sys.version.split()[0])"
    return subprocess.run([python, "-c", program], capture_output=True, text=True, check=True).stdout.strip()


def declared(*aimed):
    def scenario(run):
        pass

    aimed = [Fault(each) if isinstance(each, str) else each for each in aimed]
    faults, taps = ([each for each in aimed if isinstance(each, kind)] for kind in (Fault, Tap))
    return proof(faults=faults, taps=taps)(scenario)


class Cell(ExitStack):
    def __init__(self, python, folder, journal, loop):
        super().__init__()
        self.python = python
        self.checkout = folder / "check out"
        self.repository = folder / "repository"
        self.scratch = journal.folder.parent
        self.journal = journal
        self.env = {"PATH": f"{os.path.dirname(python)}:{os.environ['PATH']}", "HOME": str(folder)}
        self._loop = loop
        self._collected = False
        self.write({"attempts.py": ATTEMPTS})

    @property
    def version(self):
        return tuple(map(int, version_of(self.python).split(".")[:2]))

    def write(self, files):
        write_files(self.checkout, files)

    def aim(self, *aimed, defects=1, **options):
        declaration = declared(*aimed)
        ports = self.enter_context(Ports(self.journal))
        self.injector = self.enter_context(
            Injector(
                self.journal,
                self._loop,
                ports,
                faults=declaration.faults,
                taps=declaration.taps,
                located=locate(declaration, self.checkout, "base (3f2a9c1)"),
                defects=defects,
                checkout=self.checkout,
                scratch=self.scratch,
                repositories=[self.repository],
                scenario_files=[self.repository / "proof.py"],
                **options,
            )
        )
        programs = Programs(self.journal, ports, self.injector, checkout=self.checkout, scratch=self.scratch)
        self.programs = self.enter_context(programs)
        return self.injector

    def start(self, command="{python} app.py", server="app", ready=True, **env):
        argv = [word.replace("{python}", self.python) for word in _words(command)]
        env = self.injector.prepare(server, argv, self.env | env, self.checkout).env
        if server and ready:
            self.injector.ready(server, [])
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.enter_context(subprocess.Popen(argv, cwd=self.checkout, env=env, text=True, **pipes))
        self.callback(process.kill)
        return process

    def run(self, command="{python} app.py", **options):
        """The JSON on the last line that it prints."""
        process = self.start(command, **options)
        out, err = process.communicate()
        assert (process.returncode, err) == (0, ""), out + err
        return json.loads(out.splitlines()[-1])

    def plain(self, command="{python} app.py"):
        """Run it with no hook."""
        argv = [word.replace("{python}", self.python) for word in _words(command)]
        return subprocess.run(argv, cwd=self.checkout, env=self.env, capture_output=True, text=True)

    def events(self, kind):
        if not self._collected:
            self.close()
            collect(self.journal)
            self._collected = True
        return list(self.journal.read(kind))

    @property
    def tally(self):
        return self.events(Tally)[0]

    @property
    def watch(self):
        return self.events(HookedProgram)[0]

    @property
    def breakages(self):
        return [breakage.message for breakage in self.events(Breakage)]


def ask(process, expression):
    """Have an app that called `serve` evaluate an expression."""
    tell(process, expression)
    return hear(process)


def tell(process, expression):
    process.stdin.write(f"{expression}\n")
    process.stdin.flush()


def hear(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return json.loads(line)


def _words(command):
    return command.split() if isinstance(command, str) else command
