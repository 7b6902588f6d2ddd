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
    """The commit without its history, and the files that `copy` names. So a parcel may hold secrets."""
    if not isinstance(source.origin, Revision):
        raise UsageError(
            "A checkout that you built cannot be sent to another machine. "
            "Use --base and --head, with the proof's build commands, in place of --base-dir and --head-dir."
        )
    with tempfile.TemporaryDirectory(dir=source.origin.repository.snapshots()) as temporary:
        checkout, parcel = Path(temporary, "checkout"), Path(temporary, "parcel")
        (parcel / _COPIES).mkdir(parents=True)
        check_out(source.origin, checkout, standalone=True)
        with tarfile.open(parcel / _CHECKOUT, "w") as archive:
            archive.add(checkout, ".", filter=_unowned)
        (parcel / _COMMIT).write_text(json.dumps(codec.to_json(source.commit)))
        copies.copy_into(parcel / _COPIES, source.root, copy)
        for folder in (name for name in copy if (source.root / name).is_dir()):
            (parcel / _COPIES / folder).mkdir(parents=True, exist_ok=True)
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
            archive.add(parcel, ".", filter=_unowned)
        return data.getvalue()


def unpack(data: bytes) -> Source:
    entry = cache.keep("parcels", hashlib.sha256(data).hexdigest())
    parcel, draft = entry / "parcel", entry / "draft"
    with locks.turn(entry / "turn"):
        if not parcel.exists():
            cache.remove(draft)
            extract(data, draft)
            draft.rename(parcel)
    commit = codec.from_json(json.loads((parcel / _COMMIT).read_bytes()), Commit)
    return Source(commit=commit, root=parcel / _COPIES, origin=Archive(parcel / _CHECKOUT))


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
        raise ProofkitError(f"The parcel with the app's source arrived damaged ({error}). Run again.") from None


def _unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root would give the files to their first owner, and git refuses another user's repository."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
