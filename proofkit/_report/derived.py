"""derived.json: the hash of each derived file, and of what they were made from."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from proofkit._evidence import codec
from proofkit._evidence.folder import CAPTURES, Evidence
from proofkit._evidence.stored import Damaged, load, save
from proofkit._report.pairs import COMPARE

MARKDOWN, HTML, JUNIT, SARIF, MANIFEST = "report.md", "report.html", "junit.xml", "sweep.sarif", "derived.json"


@frozen
class _Manifest:
    made_from: str
    files: dict[str, str]


def remove(folder: Path, evidence: Evidence) -> None:
    for path in (
        *(folder / name for name in (MARKDOWN, HTML, JUNIT, SARIF, MANIFEST)),
        *_comparisons(folder, evidence),
    ):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def record(folder: Path, evidence: Evidence) -> None:
    save(folder / MANIFEST, _Manifest(_identity(evidence), _hashes(folder, evidence)))


def problems(folder: Path, evidence: Evidence) -> Iterator[str]:
    """What would show a reviewer something that the evidence does not. A deleted file shows nothing."""
    if not (present := _hashes(folder, evidence)):
        return
    try:
        manifest, _ = load(folder / MANIFEST, _Manifest)
    except Damaged as damage:
        yield f"{MANIFEST} {damage.problem}, so nothing vouches for the report and its pictures"
        return
    if manifest.made_from != _identity(evidence):
        yield "the report and its pictures were made from other evidence than the folder now holds"
    for path, digest in present.items():
        if path not in manifest.files:
            yield f"{path} was not made with this report"
        elif digest != manifest.files[path]:
            yield f"{path} was changed after it was made"


def _comparisons(folder: Path, evidence: Evidence) -> list[Path]:
    return [folder / home / COMPARE for home in (*(proof.plan.name for proof in evidence.proofs), CAPTURES)]


def _hashes(folder: Path, evidence: Evidence) -> dict[str, str]:
    # Not dot files: a file manager leaves its own wherever someone looks at pictures.
    media = [file for home in _comparisons(folder, evidence) for file in sorted(home.glob("[!.]*"))]
    files = [folder / MARKDOWN, folder / HTML, folder / JUNIT, folder / SARIF, *media]
    return {file.relative_to(folder).as_posix(): codec.file_digest(file) for file in files if file.is_file()}


def _identity(evidence: Evidence) -> str:
    """Not a digest of the whole, which would change when a release adds a field."""
    proofs = [
        [proof.plan.name, proof.plan.fingerprint, [[c.id, c.run, c.files] for c in proof.stored]]
        for proof in evidence.proofs
    ]
    captured = evidence.captures and [len(evidence.captures.captures), evidence.captures.files]
    swept = [[evidence.sweep.cells, evidence.sweep.files]] if evidence.sweep else []
    return codec.digest([proofs, [gate.id for gate in evidence.gates], captured, *swept])
