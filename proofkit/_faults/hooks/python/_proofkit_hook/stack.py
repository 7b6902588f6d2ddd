"""Who called the target."""

from __future__ import annotations

from .definitions import definitions, parse
from .system import LIBRARIES, STANDARD_LIBRARY, Original, read, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType, TracebackType

_MAX_FRAMES = 8
_MAX_LIBRARY_FRAMES = 3
_HOOK = __file__.rpartition("/")[0] + "/"
_WRAPPER = "call_wrapped"  # the hook's frame that stands for a function written in C
_SCRIPT = "run_script"  # and the one below `python app.py`
# Python opens files of its own to import, to run a script and to print a traceback.
_PYTHONS_FILES = ("<frozen importlib._", "<frozen zipimport", "linecache.py", "<frozen linecache>")
_PYTHONS_FUNCTIONS = ("_get_code_from_file", "invoke_excepthook")

_places: dict[str, tuple[str, str]] = {}
_qualified: dict[tuple[str, int, str], str] = {}


def target() -> FrameType | None:
    frame: FrameType | None = Original.frame(1)
    while frame and frame.f_code.co_filename.startswith(_HOOK) and frame.f_code.co_name != _WRAPPER:
        frame = frame.f_back
    return frame


def callers() -> Iterator[FrameType]:
    frame = target()
    while frame := frame and frame.f_back:
        yield frame


def has_caller(name: str) -> bool:
    return any(_is_named(frame.f_code, name) for frame in callers())


def is_for_the_app(checkout: str, caller: str | None) -> bool:
    """False for a call that Python, a test runner or the hook makes for its own ends.

    The app's own frames need not be on the stack: it may be installed, or have handed the call to a thread.
    """
    whose, under_library = None, False
    for frame in callers():
        code = frame.f_code
        whose, file = _place(code.co_filename, checkout)
        if whose == "app" or (caller and _is_named(code, caller)):
            return True
        if whose == "python" and (file.startswith(_PYTHONS_FILES) or code.co_name in _PYTHONS_FUNCTIONS):
            return False
        if whose == "hook" and code.co_name not in (_WRAPPER, _SCRIPT):
            return False
        if whose == "library":
            if file.startswith("_pytest/"):
                return code.co_name == "pytest_pyfunc_call"  # a test that is installed
            if file.startswith(("coverage/", "execnet/")) and not under_library:  # any app may run below these
                return False
            under_library = True
    return whose is not None


def describe_callers(checkout: str) -> list[list[object]]:
    """The nearest callers in the app's own files, since a retry decorator's frame says little; else in libraries."""
    found: dict[str, list[list[object]]] = {"app": [], "library": []}
    for frame in callers():
        code = frame.f_code
        whose, file = _place(code.co_filename, checkout)
        is_console_script = code.co_name == "<module>" and not file.endswith(".py")
        if whose in found and len(found[whose]) < _MAX_FRAMES and not is_console_script:
            found[whose].append([code.co_name, file, frame.f_lineno, whose == "library"])
    return found["app"] or found["library"]


def describe_libraries(checkout: str) -> list[list[object]]:
    """The nearest of the callers that lie between the target and the app's own code."""
    found: list[list[object]] = []
    for frame in callers():
        whose, file = _place(frame.f_code.co_filename, checkout)
        if whose == "app":
            return found[:_MAX_LIBRARY_FRAMES]
        if whose == "library":
            found.append([frame.f_code.co_name, file, frame.f_lineno, True])
    return []  # `describe_callers` has them


def without_hook(traceback: TracebackType | None, hook: str = _HOOK) -> TracebackType | None:
    """From Python 3.11, a bare `raise` keeps the traceback that the error has been given."""
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(hook):
        traceback = traceback.tb_next
    return traceback


def name_of(code: CodeType) -> str:
    """As a target spells it."""
    if hasattr(code, "co_qualname"):
        return code.co_qualname.replace(".<locals>", "")
    key = (code.co_filename, code.co_firstlineno, code.co_name)
    if key not in _qualified:
        _qualified[key] = _name_from_source(code)
    return _qualified[key]


def _is_named(code: CodeType, name: str) -> bool:
    last = name.rpartition(".")[2]
    return code.co_name == last and (last == name or f".{name_of(code)}".endswith(f".{name}"))


def _place(path: str, checkout: str) -> tuple[str, str]:
    """Whose file it is, and a name for it that is the same in every cell."""
    if path not in _places:
        _places[path] = ("python", path) if path.startswith("<") else _place_of_file(path, checkout)
    return _places[path]


def _place_of_file(path: str, checkout: str) -> tuple[str, str]:
    if path.startswith(_HOOK):
        return "hook", path
    file = real(path)
    for marker in LIBRARIES:
        if marker in file.removeprefix(checkout):
            return "library", file.rpartition(marker)[2]
    for whose, folder in (("python", STANDARD_LIBRARY), ("app", f"{checkout}/")):
        if file.startswith(folder):
            return whose, file.removeprefix(folder)
    return "library", file.rpartition("/")[2]


def _name_from_source(code: CodeType) -> str:
    """Before Python 3.11, code does not know its class."""
    try:
        tree = parse(read(code.co_filename), code.co_filename)
    except (OSError, SyntaxError):
        return code.co_name
    names = {[*node.decorator_list, node][0].lineno: name for name, node in definitions(tree)}
    return names.get(code.co_firstlineno, code.co_name)
