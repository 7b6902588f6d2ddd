"""What can happen in a cell. These fields are the allowlist: nothing else leaves scratch.

Every `at` is seconds since the cell began, on the journal's clock. Every `line` is the line of the scenario that was
running, such as "proof.py:31".
"""

import re
from typing import Any, Literal, TypeAlias

from attrs import Factory, frozen

Json: TypeAlias = Any
Phase: TypeAlias = Literal["start-up", "command", "scenario"]
Cause: TypeAlias = Literal[
    "scenario", "timeout", "build", "server", "fault", "agent", "capture", "cleanup", "machinery"
]

WAIT = "a wait"
MARKER = "proofkit_replaced_this_result"  # what a call returns in an experiment


@frozen(kw_only=True)
class ScenarioFrame:
    where: str  # file:line, from the scenario's folder
    function: str
    source: str  # that line


@frozen(kw_only=True)
class Breakage:
    """Breaks the cell. Only "machinery" is proofkit's own fault, and earns the cell another try."""

    cause: Cause
    message: str
    where: str = ""  # file:line in the scenario
    source: str = ""  # that line
    frames: tuple[ScenarioFrame, ...] = ()  # those in the scenario's own files, outermost first


@frozen(kw_only=True)
class LogTail:
    """Part of a program's log: its end, or the lines around the first firing in it."""

    name: str
    text: str
    around: Literal["end", "firing"] = "end"
    command: str = ""  # whose log it is, as its CommandEnd names it


@frozen(kw_only=True)
class Caution:
    """Something that the user should know, with no effect on the verdict."""

    message: str


@frozen(kw_only=True)
class Check:
    name: str
    actual: Json
    equals: Json
    ok: bool  # compared before redaction, like `shows_bug`
    names_bug: bool = False
    bug: Json = None
    shows_bug: bool = False
    is_test: bool = False  # of a suite; unless a bug is named, it shows one by failing while a defect fires
    at: float = 0
    fired: tuple[int, ...] = ()  # by fault, the firings up to the scenario's last look at the app
    pending: tuple[int, ...] = ()  # the faults, by index, with a Delay or Hold still under way
    step: str = ""  # the last that had begun
    looked_again: bool = False  # since that step ended, so the check may be of more than the step's own answer
    line: str = ""


@frozen(kw_only=True)
class TestRun:
    """One test of a suite that a sweep observed. A file that did not load counts as one test, named by its path."""

    __test__ = False  # for pytest, in the modules that import it

    name: str  # the same in every cell and on both sides
    file: str  # from the checkout
    result: Literal["passed", "failed", "set-up failed", "not loaded", "hung", "died"]
    by_assertion: bool = False  # it failed on an assertion about a value, not at an exception from the code under test
    failure: str = ""
    at: float = 0  # with `ended`, its span without fixtures and hooks; the command's, if the runner does not say
    ended: float = 0


@frozen(kw_only=True)
class Note:
    name: str
    value: Json
    at: float = 0
    line: str = ""


@frozen(kw_only=True)
class Window:
    seconds: float
    at: float = 0
    line: str = ""


@frozen(kw_only=True)
class Step:
    """Something that the scenario did to the app. Its reads, polls and waits belong to the step before them."""

    name: str  # its label, and from its second time on a number: "POST /orders no. 2"
    label: str  # "POST /orders", "server shop", "command", "click"
    kind: Literal["request", "start", "command", "tests", "action", "page"]
    at: float
    ended: float
    result: Literal["ok", "failed", "hung", "crashed"] = "ok"
    answer: str = ""  # "answered 200", "exited with status 1"
    status: int | None = None  # of HTTP


@frozen(order=True)
class Access:
    """What a call reaches outside its process."""

    kind: Literal["file", "peer", "client", "child", "function", "link", "page"]
    on: str  # as in the targets File, Peer and Client; "start" for a child, and "call" for a function
    subject: str  # a path from the cell's folders, a server's name, "host:port" or a program
    request: str = ""  # "POST /orders/*", "INSERT orders"
    protocol: str = ""  # "HTTP", "PostgreSQL", "MySQL", "Redis" or "TLS"
    writes: bool = False

    def __str__(self) -> str:
        return f"{self.subject} {self.request or f'({self.on})'}"


@frozen(order=True)
class Frame:
    """A line of code that a call came from. A request on a link has only a `function`, such as "GET /jobs/*"."""

    function: str
    file: str = ""  # from the checkout; in a library, from its package
    line: int = 0
    in_library: bool = False

    def __str__(self) -> str:
        return f"{self.function} ({self.file}:{self.line})" if self.file else self.function


@frozen(kw_only=True)
class Call:
    """One counted call of a fault's target, or one traced access."""

    number: int  # from 1, over the whole cell; in a trace, among the same accesses of its step
    fired: bool
    at: float
    phase: Phase
    program: str = ""  # a server's name, "the command migrate.py" or "the page"; empty on a link
    pid: int = 0
    caller: str = ""  # "follow (relay/delegation.py:40)", or a link's request line
    frames: tuple[Frame, ...] = ()  # the app's own callers, innermost first; if it has none, its libraries'
    library_frames: tuple[Frame, ...] = ()  # the nearest few between the target and the app's own callers
    values: dict[str, str] = Factory(dict)  # what it asked for: digests of its arguments' words, by argument
    key: str = ""  # names the secret key of those digests. Each run has its own, so two runs' cannot be compared
    during: str = ""  # what the scenario was doing: "get /work", "command", or WAIT
    action: str = ""  # the same; but while it only reads, what it last did to the app: "click no. 2"
    test: str = ""  # of a suite, the one that was running
    step: str = ""  # the last that had begun
    access: Access | None = None
    has_hook: bool = False  # in a trace: its program is Python or Node
    server: str | None = None  # in a trace, if its program is one
    arming: int = 1
    nth: int = 1  # among the calls of its arming that have its frames


@frozen(kw_only=True)
class Tally:
    """What became of one declared fault."""

    target: str  # the alternative that exists on this side
    quota: int
    calls: int = 0  # counted while armed
    armings: tuple[int, ...] = ()  # the firings after each arming
    log: tuple[Call, ...] = ()  # the first calls, and always the first firing
    hook_missing: str | None = None  # the cause and the remedy, if the fault could have been silently absent
    hook_lost: bool = False  # that is because a process of its runtime ran without the hook
    hint: str | None = None  # why it may never have been called, with near matches
    others: tuple[str, ...] = ()  # the other alternative targets that this side has
    in_effect: bool | None = None  # whether its source shows that it gives one of Effect's effects, where that matters


@frozen(kw_only=True)
class HookedProgram:
    """What the hooks saw of one server."""

    server: str
    runtimes: tuple[str, ...] = ()  # "Python 3.11.7"; empty if no hook could watch it
    foreign: tuple[str, ...] = ()  # the repository's files, from its root, that it loaded from outside its side


@frozen(kw_only=True)
class Blindness:
    """Why a cell's files, connections and child processes could not all be seen."""

    cause: Literal["kernel", "limit"]
    message: str


@frozen(kw_only=True)
class Spared:
    """Something that was not made to fail, since it is outside the cell."""

    kind: Literal["read", "file", "host", "writer"]  # a writer is a process that had such a file open for writing
    name: str


@frozen(kw_only=True)
class Spill:
    """Something that the app did outside its cell, where another cell may meet it."""

    kind: Literal["file", "log", "unseen"]  # it changed a path; only appended to one; or used what no hook can watch
    what: str  # the path, or "the program git"
    at: float


@frozen(kw_only=True)
class Aftermath:
    """The state that an observed scenario left, and what the app did once the failures had ended."""

    stopped: str | None = None  # the error that ended the scenario early
    still_retrying: bool = False  # the firings went on and on after it
    had_deadline: bool = False  # the first step that hung was waiting for a timeout of the app's own
    unstartable: tuple[str, ...] = ()  # the servers that did not come back after a kill
    unrecovered: tuple[str, ...] = ()  # the requests that still fail
    leaked: tuple[str, ...] = ()  # what each repeat of a failure left one more of: "descriptor", "file"
    ruined: tuple[str, ...] = ()  # the files whose earlier content a failed write destroyed
    missed: tuple[str, ...] = ()  # the files that were read after their write had failed, and was not made again
    forgotten: tuple[str, ...] = ()  # the files that were written over after they could not be read
    stray: tuple[str, ...] = ()  # the new files that a failed write left half written
    left: tuple[str, ...] = ()  # the new files that a few tests made, and that are still there
    gone: tuple[str, ...] = ()  # the files with content that they had removed when the first failure came
    links: dict[str, bool] = Factory(dict)  # by name, whether each carries HTTP
    shares_a_port: bool = (
        False  # with other cells: a program listened on a fixed one, or reached a peer outside the cell
    )


@frozen(kw_only=True)
class ServerEvent:
    server: str
    kind: Literal["started", "ready", "stopped", "killed", "exited"]
    at: float
    returncode: int | None = None
    line: str = ""


@frozen(kw_only=True)
class CommandEnd:
    command: str  # "command 1 (python)"
    at: float
    returncode: int
    timed_out: bool = False
    line: str = ""


@frozen(kw_only=True)
class Exchange:
    """An HTTP request that the scenario sent, or that a stand-in served or withheld. Never a header or a body."""

    kind: Literal["request", "served", "withheld"]
    to: str  # the server or the stand-in
    method: str
    path: str
    at: float
    status: int | None = None
    error: str | None = None  # "refused", "reset", "timeout", or why it was withheld
    inferred: bool = False  # a stand-in worked the answer out from what it had learned
    line: str = ""


@frozen(kw_only=True)
class Output:
    """The shape of an answer that the scenario got, or of what a command printed. Never its text."""

    source: str  # "GET to app", or "command 1 (python)"
    size: int  # in characters
    marker: tuple[int, ...] = ()  # if it holds MARKER, how many words stand before and after that

    @classmethod
    def of(cls, source: str, text: str) -> "Output":
        before, found, after = text.lower().partition(MARKER)
        words = (len(re.findall(r"\w+", part)) for part in (before, after))
        return cls(source=source, size=len(text), marker=tuple(words) if found else ())


@frozen(kw_only=True)
class Message:
    """A line of an agent's conversation. "unused" is a turn that no prompt played."""

    agent: str
    kind: Literal["prompt", "say", "think", "tool-call", "tool-result", "permission", "gate", "failure", "unused"]
    text: str
    at: float


@frozen(kw_only=True)
class View:
    """A page that was opened."""

    width: int
    height: int
    theme: str
    browser: str  # with its version
    device: str | None = None
    allow: tuple[str, ...] = ()


@frozen(kw_only=True)
class PageEvent:
    """A request that the guard refused, a console error or uncaught exception, or a request that failed."""

    kind: Literal["refused", "console-error", "request-failed"]
    text: str
    at: float
    is_uncaught: bool = False


@frozen(kw_only=True)
class PageState:
    """What a user would make of a page at the end of a step of an observed scenario."""

    page: int  # from 0, in the order of opening
    step: str = ""
    at: float = 0
    is_lasting: bool = False  # the scenario is done with it, and after a failure it has been given time to recover
    is_after_failure: bool = False  # in a suite, whose steps are its actions: a fault has fired since the page opened
    is_blank: bool = False
    spinners: tuple[str, ...] = ()  # "<progress>", "Loading…"
    complaints: tuple[str, ...] = ()  # its texts that tell of a failure
    assurances: tuple[str, ...] = ()  # and of success
    typed: tuple[str, ...] = ()  # the names of the fields whose input is still to be seen
    gone: tuple[str, ...] = ()  # and of those whose input is not
    failed_writes: tuple[str, ...] = ()  # "POST /orders": so far, of all the cell's pages
    writes: tuple[str, ...] = ()  # those that their server took


@frozen(kw_only=True)
class Still:
    name: str
    file: str  # from the cell's folder: stills/final.png
    width: int
    height: int
    sha256: str
    earlier_sha256: str  # the receipt: a capture `gap_ms` before this one was the same
    gap_ms: int
    at: float = 0
    masked: tuple[str, ...] = ()
    withheld: str | None = None  # why the file is not in the evidence
    line: str = ""


@frozen(kw_only=True)
class Click:
    seconds: float  # into the recording
    x: int  # in the video's pixels
    y: int


@frozen(kw_only=True)
class Recording:
    name: str
    file: str  # from the cell's folder: recordings/follow.mp4
    width: int
    height: int
    at: float  # its first moment
    seconds: float
    frames: int = 0  # really captured
    clicks: tuple[Click, ...] = ()
    withheld: str | None = None
    line: str = ""


@frozen(kw_only=True)
class Attachment:
    """A screenshot or a video that a test runner took. It is not byte-stable, and nothing watched it for secrets."""

    test: str
    name: str  # "screenshot 1" or "video 1"
    file: str  # from the cell's folder: attachments/1.png
    withheld: str | None = None
