"""A side as bytes, for a machine that cannot reach the repository."""

import hashlib
import io
import json
import tarfile
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from proofkit._builds import cache, copies, locks
from proofkit._builds.checkout import check_out
from proofkit._builds.source import Archive, Revision, Source
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import codec
from proofkit._evidence.plan import Commit

_COMMIT, _CHECKOUT, _COPIES = "commit.json", "checkout.tar", "copies"


def pack(source: Source, copy: Sequence[str]) -> bytes:
    """The commit without its history, and the files that `copy` names. So the bytes may hold secrets."""
    if not isinstance(source.origin, Revision):
        raise UsageError(
            "A checkout that you built cannot be sent to another machine. "
            "Use --base and --head, with the proof's build commands, in place of --base-dir and --head-dir."
        )
    with tempfile.TemporaryDirectory(dir=source.origin.repository.snapshots()) as temporary:
        checkout, contents = Path(temporary, "checkout"), Path(temporary, "contents")
        (contents / _COPIES).mkdir(parents=True)
        check_out(source.origin, checkout, standalone=True)
        with tarfile.open(contents / _CHECKOUT, "w") as archive:
            archive.add(checkout, ".", filter=_unowned)
        (contents / _COMMIT).write_text(json.dumps(codec.to_json(source.commit)))
        copies.copy_into(contents / _COPIES, source.root, copy)
        for folder in (name for name in copy if (source.root / name).is_dir()):
            if not (contents / _COPIES / folder).is_symlink():
                (contents / _COPIES / folder).mkdir(parents=True, exist_ok=True)
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
            archive.add(contents, ".", filter=_unowned)
        return data.getvalue()


def unpack(data: bytes) -> Source:
    entry = cache.keep("received", hashlib.sha256(data).hexdigest())
    contents, draft = entry / "contents", entry / "draft"
    with locks.turn(entry / "turn"):
        if not contents.exists():
            cache.remove(draft)
            extract(data, draft)
            draft.rename(contents)
    commit = codec.from_json(json.loads((contents / _COMMIT).read_bytes()), Commit)
    return Source(commit=commit, root=contents / _COPIES, origin=Archive(contents / _CHECKOUT))


def extract(packed: Path | bytes, folder: Path) -> None:
    try:
        with (
            io.BytesIO(packed) if isinstance(packed, bytes) else packed.open("rb") as file,
            tarfile.open(fileobj=file) as archive,
        ):
            # Filters came with Python 3.11.4. The strictest would refuse a committed link that leads outside.
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)
            archive.extractall(folder)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ProofkitError(f"The app's source arrived damaged ({error}). Run again.") from None


def _unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root would give the files to their first owner, and git refuses another user's repository."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
