"""What the reporters for pytest and unittest share."""

import collections
import contextlib
import fcntl
import io
import itertools
import json
import os
import re
import time
import traceback

_UNWATCHED = 901  # a descriptor whose writes the monitor of system calls lets pass
_UNITTESTS_HOOKS = ("_callSetUp", "_callTearDown", "_callCleanup", "_pre_setup", "_post_teardown")


class Reporter:
    def __init__(self):
        # Kept here, where neither a fault nor a test's fake clock or file system will replace them.
        self._open, self._clock, self._origin = io.FileIO, time.monotonic, time.time() - time.monotonic()
        self._write, self._copy, self._descriptor = os.write, fcntl.fcntl, 0
        os.environ["PROOFKIT_TESTS_TAKEN"] = os.environ.pop("PROOFKIT_TESTS")
        self._settings = os.environ["PROOFKIT_TESTS_TAKEN"]
        settings = self._choose()
        self._records, self._checkout = settings["records"], settings["checkout"]
        self._noise = re.compile(settings["noise"])
        self._forks, self.is_swept = settings["forks"], settings["swept"]
        self.results = set()
        self._files, self._sources, self._seen = {}, {}, collections.Counter()
        self._ids = (f"{os.getpid()}-{self.now()}-{number}" for number in itertools.count())

    def now(self):
        return self._origin + self._clock()

    def file(self, path):
        if path not in self._files:
            self._files[path] = os.path.relpath(os.path.realpath(path), self._checkout)
        return self._files[path]

    def source(self, file):
        if file not in self._sources:
            path = os.path.join(self._checkout, file)
            self._sources[file] = self._read(path) if os.path.isfile(path) else ""
        return self._sources[file]

    def name(self, file, titles):
        """To be asked once for each test, wanted or not, since namesakes are numbered."""
        title = " > ".join(titles).replace(f"{self._checkout}/", "")
        name = f"{file} > " + self._noise.sub(lambda found: found[0] if found[0] in self.source(file) else "…", title)
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} ({self._seen[name]})"

    def wants_all(self):
        """As it does until it has forked."""
        return bool(self._forks) or not self._only

    def wants(self, file, name):
        return self.wants_all() or name in self._around or file in self._only

    def wants_below(self, folder):
        return folder.startswith(".") or any(name.startswith(f"{folder}/") for name in self._around)

    def fork(self):
        """To be called once the tests are loaded. If forks are wanted, it returns in each."""
        if self._forks:
            if self._descriptor:
                os.close(self._descriptor)
            self._descriptor = 0
            __import__("proofkit_forks").serve(self._forks, lambda: int("failed" in self.results or not self.results))
            self._forks = None
            self._choose()

    def start(self, file, name, **members):
        attempt = Attempt(self, next(self._ids))
        attempt.write(file=file, name=name, started=self.now(), **members)
        return attempt

    def write(self, record):
        line = f"\n{json.dumps(record)}".encode()
        with contextlib.suppress(OSError):  # a test has closed it
            if self._descriptor and self._write(self._descriptor, line):
                return
        with self._open(self._records, "a") as file:
            file.write(line)
            with contextlib.suppress(OSError):  # too few descriptors are allowed
                self._descriptor = self._copy(file.fileno(), fcntl.F_DUPFD_CLOEXEC, _UNWATCHED)

    def raised_in(self, frames):
        files = (frame.f_code.co_filename for frame in reversed(frames))
        own = (file for file in files if file.startswith(f"{self._checkout}/") and "/site-packages/" not in file)
        return next(own, "").replace(f"{self._checkout}/", "")

    def _choose(self):
        settings = json.loads(self._read(self._settings))
        self._only, self._around = settings["only"] and set(settings["only"]), set(settings["around"])
        return settings

    def _read(self, path):
        with self._open(path) as file:
            return file.read().decode(errors="replace")


class Attempt:
    def __init__(self, reporter, id):
        self._reporter, self._id, self._result = reporter, id, "passed"

    def write(self, **members):
        self._reporter.write({"id": self._id, **members})

    def mark(self, moment):
        self.write(**{moment: self._reporter.now()})

    def time_the_method_of(self, case):
        """A unittest.TestCase runs its set-up, its method and its tear-down in one call."""
        call = case._callTestMethod

        def timed(method):
            __tracebackhide__ = True
            del case._callTestMethod
            self.mark("began")
            try:
                return call(method)
            finally:
                self.mark("ended")

        case._callTestMethod = timed

    def fail(self, failure, stack=None, *, in_setup=False, **members):
        """Only the first failure counts."""
        if self._result != "failed":
            self._result = "failed"
            frames = [frame for frame, _ in traceback.walk_tb(stack)]
            in_setup = in_setup or any(frame.f_code.co_name in _UNITTESTS_HOOKS for frame in frames)
            self.write(failure=failure, inSetup=in_setup, raisedIn=self._reporter.raised_in(frames), **members)

    def skip(self):
        if self._result == "passed":
            self._result = "skipped"

    def finish(self, **members):
        self._reporter.results.add(self._result)
        self.write(result=self._result, finished=self._reporter.now(), **members)
