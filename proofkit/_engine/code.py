"""Collecting a proof's scenario and diff for its plan: redacted, and bounded."""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from attrs import evolve

from proofkit._builds.diff import both_sides
from proofkit._builds.git import Git
from proofkit._builds.sides import Sides
from proofkit._errors import ProofkitError
from proofkit._evidence.code import Code, FileDiff, Hunk, ScenarioFile
from proofkit._evidence.events import Frame, Tally
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.seal import Unsealed
from proofkit._report.phrases import clipped
from proofkit._scenario import scenario
from proofkit._scenario.select import LoadedProof
from proofkit._secrets import Redactor, as_text, without_packed_data

MAX_FILES = 50
MAX_BYTES = 500_000  # of one file
MAX_TOTAL_BYTES = 3_000_000
MAX_LINES = 1000  # of one file
MAX_COLUMNS = 400
_CONTEXT = 3
_MARGIN = 100  # lines that are redacted with those that are kept, since a secret may begin among them
_PROGRAM = re.compile(r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|s?css|html)$")
_CREDENTIALS = re.compile(
    r"(^|/)(\.env|\.(npm|net|pypi)rc|id_\w+$|(secret|credential)s?(\.(?!py$|[jt]s$)|/|$))|\.(env|pem|key|har|tfvars)$",
    re.IGNORECASE,
)
_HEADER = re.compile(rb"^(?:index (\w+)\.\.(\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE)

_Fired = Mapping[tuple[Side, str], set[int]]  # lines, by side and file


class _Blob(NamedTuple):
    id: str
    size: int


class _Line(NamedTuple):
    sign: str
    base: int  # for an added line, the number of base's next
    head: int


def code_of(
    loaded: LoadedProof,
    sides: Sides,
    cells: Iterable[Unsealed],
    redactor: Redactor,
    also: Iterable[tuple[Side, Frame]] = (),
) -> Code:
    """`redactor` must know all the run's secrets. If git cannot give the diff, the result says so."""
    trees: dict[Side, str] = {"base": sides.base.commit.tree, "head": sides.head.commit.tree}
    try:
        with both_sides(sides) as git:
            on_head = _scenario_on_head(git, trees["head"], loaded, sides.root)
            committed = all(side.commit.sha and not side.commit.dirty for side in (sides.base, sides.head))
            code = _diff(git, trees, _fired(cells, also), redactor, programs_only=not committed)
    except ProofkitError as error:
        on_head, code = None, Code(omitted=redactor.text(f"The diff could not be read: {error}"))
    names = sorted(loaded.files, key=lambda name: (name != loaded.file.name, not name.endswith(".py"), name))
    return evolve(code, scenario=tuple(_scenario_file(loaded, name, on_head, redactor) for name in names[:MAX_FILES]))


def _scenario_on_head(git: Git, tree: str, loaded: LoadedProof, root: Path) -> dict[str, bytes]:
    inside = {name: path for name, path in zip(loaded.files, loaded.paths, strict=True) if path.is_relative_to(root)}
    blobs = _blobs(git, {name: f"{tree}:{path.relative_to(root)}" for name, path in inside.items()})
    contents = _contents(git, blobs.values())
    return {name: contents[blob.id] for name, blob in blobs.items()}


def _scenario_file(
    loaded: LoadedProof, name: str, on_head: Mapping[str, bytes] | None, redactor: Redactor
) -> ScenarioFile:
    digest, path = loaded.files[name], loaded.file.parent / name
    file = ScenarioFile(path=redactor.name(name), sha256=digest, on_head="unknown" if on_head is None else "absent")
    if on_head and name in on_head:
        # Git may check a file out with other line endings than it stores.
        spellings = (on_head[name], on_head[name].replace(b"\n", b"\r\n"))
        same = any(hashlib.sha256(each).hexdigest() == digest for each in spellings)
        file = evolve(file, on_head="same" if same else "different")
    if path.suffix != ".py":
        return evolve(file, omitted="it is data")
    if not path.is_file() or hashlib.sha256(data := path.read_bytes()).hexdigest() != digest:
        return evolve(file, omitted="it was changed during the run")
    if len(data) > MAX_BYTES:
        return evolve(file, omitted=f"it is over {MAX_BYTES // 1000} kB")
    try:
        lines = _lines(_without_secret_literals(scenario.source(path), redactor))
    except (ProofkitError, SyntaxError, ValueError):
        return evolve(file, omitted="it cannot be read as Python")
    omitted = f"only its first {MAX_LINES:,} lines are kept" if lines[MAX_LINES:] else ""
    kept = _redacted(lines, range(1, min(len(lines), MAX_LINES) + 1), redactor)
    return evolve(file, text="\n".join(kept.values()), omitted=omitted)


def _without_secret_literals(text: str, redactor: Redactor) -> str:
    """The redactor misses a secret that is spelt in pieces, or whose `run.secret` no cell has reached."""
    nodes = list(ast.walk(ast.parse(text)))
    assigned = defaultdict(list)
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                assigned[ast.unparse(target)].append(node.value)
    given = set()
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "secret":
            for value in (*node.args[1:], *(each.value for each in node.keywords if each.arg == "value")):
                given |= {value, *assigned[ast.unparse(value)]}
    hidden = text
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            known = redactor.finds(node.value)
            spelt = (known or node in given) and ast.get_source_segment(text, node)
            if spelt and not redactor.finds(spelt):
                hidden = hidden.replace(spelt, '"[secret]"' + "\n" * spelt.count("\n"))
    return hidden


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _redacted(lines: Sequence[str], wanted: Collection[int], redactor: Redactor) -> dict[int, str]:
    """The wanted lines by number, which they keep even where a secret spanned several. Clipping comes last."""
    redacted: dict[int, str] = {}
    for run in _runs({near for number in wanted for near in range(max(1, number - _MARGIN), number + _MARGIN)}):
        before = lines[run[0] - 1 : run[-1]]
        after = redactor.text("\n".join(before)).split("\n")
        if len(before) != len(after):
            spans = SequenceMatcher(None, before, after).get_opcodes()
            after = [line for _, i, j, k, m in spans for line in (after[k:m] + [""] * (j - i))[: j - i]]
        redacted.update(enumerate(after, run[0]))
    return {number: clipped(without_packed_data(redacted[number]), MAX_COLUMNS) for number in wanted}


def _runs(numbers: Iterable[int]) -> Iterator[list[int]]:
    """Of consecutive numbers."""
    for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]


def _fired(cells: Iterable[Unsealed], also: Iterable[tuple[Side, Frame]]) -> _Fired:
    lines = defaultdict(set)
    for side, frame in also:
        if frame.file and not frame.in_library:
            lines[side, frame.file].add(frame.line)
    for cell in cells:
        for call in (call for tally in cell.journal.read(Tally) for call in tally.log if call.fired):
            if call.frames and call.frames[0].file:
                lines[cell.heading.side, call.frames[0].file].add(call.frames[0].line)
    return lines


def _diff(git: Git, trees: Mapping[Side, str], fired: _Fired, redactor: Redactor, *, programs_only: bool) -> Code:
    files = list(_changed(git, trees))
    changed = {path for file in files for path in (file.base, file.head)}
    files += [FileDiff(base=path, head=path, changed=False) for path in sorted({path for _, path in fired} - changed)]
    files.sort(key=lambda file: not any((side, getattr(file, side)) in fired for side in SIDES))
    files, rest = files[:MAX_FILES], files[MAX_FILES:]
    names = {f"{trees[side]}:{path}" for file in files for side in SIDES if (path := getattr(file, side))}
    found = _blobs(git, {name: name for name in names})
    blobs = {file: [found.get(f"{trees[side]}:{getattr(file, side)}") for side in SIDES] for file in files}
    files = [file for file in files if file.changed or all(blobs[file])]

    omitted, total = {}, 0
    for file in files:
        sizes = [blob.size for blob in blobs[file] if blob]
        omitted[file] = _reason_to_omit(file, sizes, total, programs_only)
        total += 0 if omitted[file] else sum(sizes)
    shown = [file for file in files if not omitted[file]]
    contents = _contents(git, (blob for file in shown for blob in blobs[file] if blob))
    edits = _edits(git, trees, [path for file in shown if file.changed for path in (file.base, file.head) if path])

    def filled(file: FileDiff) -> FileDiff:
        named = evolve(file, base=redactor.name(file.base), head=redactor.name(file.head), omitted=omitted[file])
        if named.omitted:
            return named
        ids = [blob.id if blob else "" for blob in blobs[file]]
        texts = [as_text(contents.get(each, b"")) for each in ids]
        if None in texts:
            return evolve(named, omitted="it is not UTF-8 text")
        base, head = (_lines(text or "") for text in texts)
        lines = list(_merged(len(base), len(head), edits.get((ids[0], ids[1]), [])))
        wanted = _wanted(lines, *(fired.get((side, getattr(file, side)), set()) for side in SIDES))
        cut = f"only {MAX_LINES:,} of {len(wanted):,} lines are kept" if wanted[MAX_LINES:] else ""
        runs = [[lines[index] for index in run] for run in _runs(wanted[:MAX_LINES])]
        return evolve(named, hunks=tuple(_hunks(runs, base, head, redactor)), omitted=cut)

    left_out = f"Only {MAX_FILES} of {MAX_FILES + len(rest):,} files are kept." if rest else ""
    return Code(files=tuple(map(filled, files)), omitted=left_out)


def _changed(git: Git, trees: Mapping[Side, str]) -> Iterator[FileDiff]:
    records = iter(git.records("diff-tree", "-r", "-z", "--name-status", "--find-renames", *trees.values()))
    for status in records:
        path = next(records)
        head = next(records) if status.startswith("R") else path
        yield FileDiff(base="" if status == "A" else path, head="" if status == "D" else head)


def _reason_to_omit(file: FileDiff, sizes: Sequence[int], total: int, programs_only: bool) -> str:
    if any(_CREDENTIALS.search(path) for path in (file.base, file.head)):
        return "such a file may hold credentials"
    if programs_only and not _PROGRAM.search(file.head or file.base):
        return "it is not program text, and may never have been meant for a commit"
    if not sizes:
        return "it is a submodule, or git cannot name it"
    if max(sizes) > MAX_BYTES:
        return f"it is over {MAX_BYTES // 1000} kB"
    return "the diff is too large" if total + sum(sizes) > MAX_TOTAL_BYTES else ""


def _blobs(git: Git, names: Mapping[str, str]) -> dict[str, _Blob]:
    """Of the objects that git calls `names.values()`, those that are files."""
    asked = {key: name for key, name in names.items() if "\n" not in name and ".." not in PurePosixPath(name).parts}
    answers = asked and git("cat-file", "--batch-check", feed="".join(f"{name}\n" for name in asked.values()))
    matches = (re.fullmatch(r"(\w+) blob (\d+)", answer) for answer in (answers or "").split("\n"))
    return {key: _Blob(match[1], int(match[2])) for key, match in zip(asked, matches, strict=False) if match}


def _contents(git: Git, blobs: Iterable[_Blob]) -> dict[str, bytes]:
    contents, wanted, start = {}, set(blobs), 0
    data = git.raw("cat-file", "--batch=", feed="".join(f"{blob.id}\n" for blob in wanted)) if wanted else b""
    for blob in wanted:  # each comes between two line breaks
        contents[blob.id] = data[start + 1 : start + 1 + blob.size]
        start += blob.size + 2
    return contents


def _edits(git: Git, trees: Mapping[Side, str], paths: Sequence[str]) -> dict[tuple[str, str], list[list[int]]]:
    """By the two blobs: the lines before each edit and the lines in it, for base and then for head."""
    options = ("-r", "--patch", "--text", "--unified=0", "--full-index", "--find-renames", *trees.values())
    patch = git.raw("diff-tree", *options, "--", *(f":(literal){path}" for path in paths)) if paths else b""
    edits: dict[tuple[str, str], list[list[int]]] = {}
    for header in _HEADER.finditer(patch):
        if header[1]:
            base, head = (each.decode() if each.strip(b"0") else "" for each in header.group(1, 2))
            current = edits[base, head] = []
        else:
            old, removed, new, added = (int(number or 1) for number in header.group(3, 4, 5, 6))
            current.append([old - bool(removed), removed, new - bool(added), added])
    return edits


def _merged(base: int, head: int, edits: Sequence[Sequence[int]]) -> Iterator[_Line]:
    """Both versions of a whole file as one list, from their lengths."""
    done = 0
    for old, removed, new, added in (*edits, (base, 0, head, 0)):
        yield from (_Line(" ", number + old - new, number) for number in range(done + 1, new + 1))
        yield from (_Line("-", number, new + 1) for number in range(old + 1, old + removed + 1))
        yield from (_Line("+", old + removed + 1, number) for number in range(new + 1, new + added + 1))
        done = new + added


def _wanted(lines: Sequence[_Line], base: set[int], head: set[int]) -> list[int]:
    """Which lines are near a firing, and then which are near a change."""
    fired = [
        index
        for index, line in enumerate(lines)
        if (line.sign != "+" and line.base in base) or (line.sign != "-" and line.head in head)
    ]
    changed = [index for index, line in enumerate(lines) if line.sign != " "]
    near = (index + step for index in (*fired, *changed) for step in range(-_CONTEXT, _CONTEXT + 1))
    return [index for index in dict.fromkeys(near) if 0 <= index < len(lines)]


def _hunks(runs: list[list[_Line]], base: Sequence[str], head: Sequence[str], redactor: Redactor) -> Iterator[Hunk]:
    old = _redacted(base, [line.base for run in runs for line in run if line.sign == "-"], redactor)
    new = _redacted(head, [line.head for run in runs for line in run if line.sign != "-"], redactor)
    for run in runs:
        lines = tuple(line.sign + (old[line.base] if line.sign == "-" else new[line.head]) for line in run)
        yield Hunk(base=run[0].base, head=run[0].head, lines=lines)
