"""A failure's signature: what went wrong, less what differs from run to run or moves when lines are added.

Whatever is dropped here can hide a changed failure, so numbers and words stay unless they are known to be noise.
"""

import re
from datetime import date, timedelta

from proofkit._suites.results import Problem

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FRAME = re.compile(r"\s*(at .*(:\d+\)?|<anonymous>\)|\(native\)|\(index \d+\))( \{)?|❯ .*:\d+:\d+|⎯+)")  # noqa: RUF001
# Jest and Playwright Test show the numbered lines around the failing one, which they mark with >.
_FAILING_LINE = re.compile(r"\s*> *\d+ \|")
_LINE_AROUND = re.compile(r"\s*(\d+ )?\|( .*)?")
# With one number after it, only a known ending tells a file and its line from a host and its port.
_SOURCE = r"pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|php|c|cpp|h|sh|sql|s?css|html|md|json|toml|ya?ml"
_NOISE = {
    re.compile(pattern): replacement
    for pattern, replacement in {
        r"(file://)?\{checkout\}/": "",
        # What is left of a checkout's path when a runner has cut out the middle.
        r"(?<=\.\.\.)[0-9a-fw/-]{0,36}(?=/checkout)|(?<=builds/)[0-9a-fw/-]{1,36}(?=\.\.\.)": "",
        r"(?<= at )0x[0-9a-f]{6,}|(?<=\.\.\.)(?:0?x)?[0-9a-f]{1,16}(?=>)": "0x…",
        r"(?<=Mock )((?:name='[^']{0,200}' )?id=')\d+": r"\1…",
        r"\b[0-9a-f]{8}-[0-9a-f]{4}-[47][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\b": "{uuid}",
        r"(localhost:|127\.0\.0\.1(?::|', )|::1\]?:)[3-6]\d{4}\b": r"\1{port}",
        r"(\{scratch\}/(?:_commands/\d+/)?tmp/)(?!pytest-of-)[^\s/'\"]+": r"\1…",
        rf"(\.(?:{_SOURCE}))(?::\d+){{1,2}}\b|(\.[a-z]\w{{0,5}}):\d+:\d+\b": r"\1\2",
        r"(\.[cm]?[jt]sx?)\(\d+,\d+\)": r"\1",
        r"(\.py\"?), line \d+": r"\1",
        r"\(node:\d+\)": "(node)",
        r"(thread '[^']{0,200}') \(\d+\)": r"\1",  # Rust
        r"(?<=/deps/)(\w+)-[0-9a-f]{16}\b": r"\1",
        r"\b(goroutine) \d+| \+0x[0-9a-f]+$": r"\1",
        r" ─{3,}|\b\d+ × (?=locator resolved|waiting|unexpected value|retrying)": "",  # Playwright Test
    }.items()
}
# Only in a command's own output: in a test's message, a duration or a leading number may be the very point.
_OUTPUT_NOISE = {
    re.compile(pattern): replacement
    for pattern, replacement in {
        r"(?i)(\b(?:in|took|time|duration|elapsed):? +)\d+(?:\.\d+)? ?(?:ms|seconds?|secs?|s)\b": r"\1…",
        r"(?<=duration_ms):? [\d.]+|\(\d+:\d\d:\d\d\)|(?<=Duration  …) \(.*": "",
        r"\(\d+(?:\.\d+)? ?m?s\)|(?<= )\d+(?:\.\d+)?m?s$": "",
        r"^\s*\d+(?::\d+(?= +(?:error|warning))| (?=\|))": "",
        r"(?<=Start at) +[\d:]+": "",
    }.items()
}
NEVER_BEGAN = re.compile(
    r"(?m)^\S+: (No module named|can't open file) .*|^\S+: (line )?(\d+: )?\S+: (command )?not found$"
    r"|^(ModuleNotFoundError|ImportError)\b.*|^Error( \[\w+\])?: Cannot find (module|package) .*"
    r"|^.*(Missing script|could not determine executable|npx canceled due to missing|Failed to spawn).*"
    r"|^.*(Command \S+ not found|No rule to make target|no such (sub)?command|error during collection).*"
    r"|(?i:^usage: .*|^.{0,40}(unrecognized|unknown|unexpected|invalid|bad) (option|argument)s?:? ['\"`]?-.*)"
    r"|(?i:^(error: )?(file or directory not found|no files matching|.*couldn't find .*config).*)"
)
_ERROR = re.compile(r"(?m)^(E +)?([\w.]*(Error|Exception|Configured)|error|ERROR)\b.*")


def cause(output: str) -> str:
    """The line of a failed command's output that is most likely to say why."""
    output = _COLOUR.sub("", output)
    errors = [found[0].removeprefix("E ") for found in _ERROR.finditer(output)]
    known = [found[0] for found in NEVER_BEGAN.finditer(output) if not found[0].lower().startswith("usage:")]
    return [*known[-1:], *errors[-1:], *output.strip().splitlines()[-1:], ""][0].strip()[:500]


def of_problem(problem: Problem) -> list[str]:
    lines = problem.details.splitlines()
    if explained := [line[1:] for line in lines if line.startswith("E ")]:
        # pytest. One message can come from several assertions of a test, so the statement counts too.
        statement = next((line[1:].strip() for line in lines if line.startswith("> ")), None)
        return _steady([*explained, *([f"at `{statement}`"] if statement else [])])
    if "ERR_TEST_FAILURE" in problem.details and (cause := problem.details.partition("\n  cause: ")[2]):
        lines = cause.splitlines()  # Node's runner, which wraps the error and repeats it
        return _steady(lines[: next((n for n, line in enumerate(lines) if _FRAME.fullmatch(line)), len(lines))])
    told = [] if problem.message in problem.details else problem.message.splitlines()
    return _steady([*told, *(line for line in lines if not _FRAME.fullmatch(line))])


def of_output(output: str) -> list[str]:
    lines = _steady([line for line in output.splitlines() if not _FRAME.fullmatch(line)])
    return [line for line in (_without(_OUTPUT_NOISE, line) for line in lines) if line]


def _steady(lines: list[str]) -> list[str]:
    lines = _without_excerpts([_COLOUR.sub("", line) for line in lines])
    # A time far from now is a test's own data.
    days = "|".join(str(date.today() + timedelta(days=offset)) for offset in (-1, 0, 1))
    now = re.compile(rf"(?:{days})[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?")
    return [line for line in (now.sub("{now}", _without(_NOISE, line)) for line in lines) if line]


def _without_excerpts(lines: list[str]) -> list[str]:
    kept: list[str] = []
    in_excerpt = False
    for line in lines:
        if marked := _FAILING_LINE.match(line):
            while kept and _LINE_AROUND.fullmatch(kept[-1]):
                kept.pop()
            kept.append(f"at `{line[marked.end() :].strip()}`")
            in_excerpt = True
        elif not (in_excerpt := in_excerpt and _LINE_AROUND.fullmatch(line) is not None):
            kept.append(line)
    return kept


def _without(noise: dict[re.Pattern[str], str], line: str) -> str:
    for pattern, replacement in noise.items():
        line = pattern.sub(replacement, line)
    return line.strip()
