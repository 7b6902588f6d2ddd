"""The evidence folder: where each record lives, and reading it all back with its flaws."""

import errno
import glob
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path, PurePosixPath

from attrs import asdict, evolve

from proofkit._errors import UsageError
from proofkit._evidence import codec
from proofkit._evidence.captures import Captures
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Attachment, Recording, Still
from proofkit._evidence.folder import CAPTURES, GATES, SWEEP, Evidence, ProofEvidence
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import Flaw, Plan
from proofkit._evidence.stored import Damaged, load, save
from proofkit._evidence.stored import write_atomically as write_atomically
from proofkit._evidence.sweep import Sweep
from proofkit._evidence.verdict import Verdict

MAX_CELLS = 100_000


def require_empty(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"--out {out} is not an empty folder, and proofkit overwrites nothing. Name a new one.")


def new_folder(out: Path | None, root: Path) -> Path:
    """`out`, which must be absent or empty; by default a new folder under `root`/.proofkit, which git ignores."""
    require_empty(out)
    try:
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=out).close()
            return out
        write_atomically(root / ".proofkit" / ".gitignore", b"*\n")
        folder = Path(tempfile.mkdtemp(dir=root / ".proofkit", prefix=f"{datetime.now():%Y%m%d-%H%M%S}-"))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UsageError(
            f"Cannot make the folder {out or error.filename}: {error.strerror}. Name another --out."
        ) from None
    folder.chmod(0o755)
    return folder


def write_plan(out: Path, plan: Plan) -> None:
    save(out / plan.name / "plan.json", plan, schema=plan.rules)


def write_cell(out: Path, proof: str, cell: Cell) -> Cell:
    """Write cell.json, last, with the hashes of the media that are already beside it."""
    files = _hashes(out / proof / cell.folder, (*cell.stills, *cell.recordings, *cell.attachments))
    copy_cell(out, proof, cell := evolve(cell, files=files))
    return cell


def copy_cell(out: Path, proof: str, cell: Cell) -> None:
    """Write a cell that has been sealed before, with the hashes that it had."""
    save(out / proof / cell.folder / "cell.json", cell, schema=codec.SCHEMA, id=cell.id)


def write_gate(out: Path, gate: GateResult) -> None:
    save(out / GATES / f"{gate.id}.json", gate)


def write_captures(out: Path, captures: Captures) -> None:
    save(out / CAPTURES / "captures.json", evolve(captures, files=_hashes(out / CAPTURES, _stills(captures))))


def write_sweep(out: Path, sweep: Sweep, files: Mapping[str, bytes]) -> Sweep:
    for name, content in files.items():
        write_atomically(out / SWEEP / name, content)
    hashes = {name: codec.file_digest(out / SWEEP / name) for name in files}
    save(out / SWEEP / "sweep.json", sweep := evolve(sweep, files=sweep.files | hashes), schema=sweep.rules)
    return sweep


def write_verdict(out: Path, verdict: Verdict) -> None:
    write_atomically(out / "verdict.json", codec.dump_indented(asdict(verdict, recurse=False)))


def read_verdict(folder: Path) -> Verdict:
    return load(folder / "verdict.json", Verdict)[0]


def read(folder: Path) -> Evidence:
    proofs = tuple(_read_proof(plan.parent) for plan in sorted(folder.glob("*/plan.json")))
    altered: list[Flaw] = []
    gates = tuple(_read_gate(path, altered) for path in sorted(folder.glob(f"{GATES}/*.json")))
    captures = _read_captures(folder / CAPTURES, altered) if (folder / CAPTURES).is_dir() else None
    sweep = _read_sweep(folder / SWEEP, altered) if (folder / SWEEP).is_dir() else None
    if not (proofs or gates or captures or sweep):
        raise UsageError(f"{folder} holds no proofkit evidence. Name a run's --out folder, the one with verdict.json.")
    if sweep and sweep.rules > 2 and not proofs:
        raise Damaged(folder / sweep.scenario / "plan.json", "is missing")
    for orphan in folder.glob("*/cells"):
        if not orphan.with_name("plan.json").exists():
            raise Damaged(orphan.with_name("plan.json"), "is missing")
    return Evidence(proofs=proofs, gates=gates, captures=captures, sweep=sweep, altered=tuple(altered))


def in_order(cells: Iterable[Cell]) -> tuple[Cell, ...]:
    return tuple(
        sorted(cells, key=lambda cell: (cell.defects, cell.variant, cell.repeat, cell.side, cell.started, cell.run))
    )


def _read_proof(folder: Path) -> ProofEvidence:
    plan, intact = load(folder / "plan.json", Plan)
    if plan.name != folder.name:
        raise Damaged(folder / "plan.json", f"belongs in a folder named {plan.name!r}")
    altered = [*plan.altered] if intact else [*plan.altered, Flaw("plan.json was changed after it was written")]
    places = sorted(place for kind in ("cells", "attempts") for place in glob.glob(f"{kind}/*-n*/", root_dir=folder))
    if len(places) > MAX_CELLS:
        raise UsageError(f"{folder} holds {len(places):,} cells; the limit is {MAX_CELLS:,}. Report on fewer.")
    by_run = {cell.run: cell for place in reversed(places) if (cell := _read_cell(folder / place, altered))}
    cells = in_order(by_run.values())
    strays = [cell for cell in cells if cell.fingerprint != plan.fingerprint]
    return ProofEvidence(
        plan=plan,
        cells=tuple(cell for cell in cells if not (cell.set_aside or cell.experiment or cell.order)),
        experiments=tuple(cell for cell in cells if cell.experiment and not cell.set_aside),
        orders=tuple(cell for cell in cells if cell.order and not cell.set_aside),
        attempts=tuple(cell for cell in cells if cell.set_aside),
        altered=tuple(sorted(set(altered), key=lambda flaw: (flaw.cell or "", flaw.message))),
        incomparable=plan.incomparable
        or tuple(Flaw("it ran with other scenario files or commits than plan.json names", cell.id) for cell in strays),
    )


def _read_cell(place: Path, altered: list[Flaw]) -> Cell | None:
    try:
        cell, intact = load(place / "cell.json", Cell)
        media: tuple[Still | Recording | Attachment, ...] = (*cell.stills, *cell.recordings, *cell.attachments)
        _require_inside(place / "cell.json", [*cell.files, *(each.file for each in media)])
        if cell.folder != f"{place.parent.name}/{place.name}":
            raise Damaged(place / "cell.json", f"belongs in {cell.folder}")
    except Damaged as damage:
        altered.append(Flaw(f"cell.json {damage.problem}", place.name))
        return None
    if not intact:
        altered.append(Flaw("cell.json was changed after it was sealed", cell.id))
    altered.extend(Flaw(problem, cell.id) for problem in _mismatches(place, cell.files))
    return cell


def _read_gate(path: Path, altered: list[Flaw]) -> GateResult:
    gate, intact = load(path, GateResult)
    if gate.id != path.stem:
        raise Damaged(path, f"belongs in a file named {gate.id}.json")
    if not intact:
        altered.append(Flaw(f"{GATES}/{path.name} was changed after it was written"))
    return gate


def _read_captures(folder: Path, altered: list[Flaw]) -> Captures:
    captures, intact = load(folder / "captures.json", Captures)
    _require_inside(folder / "captures.json", [*captures.files, *(still.file for still in _stills(captures))])
    if not intact:
        altered.append(Flaw(f"{CAPTURES}/captures.json was changed after it was written"))
    altered.extend(Flaw(f"{CAPTURES}/{problem}") for problem in _mismatches(folder, captures.files))
    return captures


def _read_sweep(folder: Path, altered: list[Flaw]) -> Sweep:
    sweep, intact = load(folder / "sweep.json", Sweep)
    _require_inside(folder / "sweep.json", sweep.files)
    if not intact:
        altered.append(Flaw(f"{SWEEP}/sweep.json was changed after it was written"))
    altered.extend(Flaw(f"{SWEEP}/{problem}") for problem in _mismatches(folder, sweep.files))
    return sweep


def _stills(captures: Captures) -> list[Still]:
    return [still for capture in captures.captures for still in capture.stills]


def _hashes(folder: Path, media: Iterable[Still | Recording | Attachment]) -> dict[str, str]:
    return {each.file: codec.file_digest(folder / each.file) for each in media if not each.withheld}


def _require_inside(record: Path, files: Iterable[str]) -> None:
    """Whoever reads a folder copies and uploads its files, so none may lead elsewhere, by name or by link."""
    for file in files:
        path = PurePosixPath(file)
        named_inside = "\0" not in file and not path.is_absolute() and ".." not in path.parts
        if not named_inside or not (record.parent / file).resolve().is_relative_to(record.parent.resolve()):
            raise Damaged(record, f"names {file!r}, which is outside its folder")


def _mismatches(folder: Path, files: Mapping[str, str]) -> Iterator[str]:
    for file, expected in files.items():
        if not (folder / file).is_file():
            yield f"{file} is missing"
        elif codec.file_digest(folder / file) != expected:
            yield f"{file} does not match its SHA-256"
