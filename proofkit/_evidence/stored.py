"""One stored JSON file: its schema, its digest, and what it takes to trust it."""

import json
import os
import secrets
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from cattrs import BaseValidationError, transform_error

from proofkit._errors import UsageError
from proofkit._evidence import codec
from proofkit._evidence.migrations import upgraded

T = TypeVar("T")

MAX_FILE_BYTES = 128 * 2**20


class Damaged(UsageError):
    """A stored file cannot be read as what it should be."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}. Copy the evidence folder again, or run the proof again.")
        self.problem = problem


def write_atomically(path: Path, data: bytes | bytearray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".writing-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(data)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def save(path: Path, record: object, **first: object) -> None:
    """Store `record` with a digest of itself. `first` are derived members, for people and tools that read the file."""
    data = codec.to_json(record)
    write_atomically(path, codec.dump({**first, **data, "digest": codec.digest(data)}))


def load(path: Path, kind: type[T]) -> tuple[T, bool]:
    """The record, and whether it matches its digest."""
    data = _parse(path)
    try:
        record = codec.from_json(upgraded(data, kind), kind)
    except (AttributeError, KeyError, TypeError):
        raise Damaged(path, f"is damaged: it is not as schema {data['schema']} has it") from None
    except BaseValidationError as error:
        raise Damaged(path, f"is damaged: {transform_error(error)[0]}") from None
    # A release with other fields than ours hashed what it wrote; a tool that added a member left the rest as it was.
    # A gate's id is one of its fields, and a cell's is derived.
    written = {key: value for key, value in data.items() if key not in ("schema", "digest")}
    readings = [{key: value for key, value in written.items() if key != "id"}, written]
    intact = any(data.get("digest") == codec.digest(each) for each in readings)
    return record, intact or data.get("digest") == codec.digest(codec.to_json(record))


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise Damaged(path, "is missing")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Damaged(path, f"is over {MAX_FILE_BYTES // 2**20} MB, more than proofkit ever writes")
    try:
        data = json.loads(path.read_bytes(), parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        raise Damaged(path, f"is truncated or not JSON ({error})") from None
    schema = data.get("schema") if isinstance(data, dict) else None
    if type(schema) is not int or schema < 1:
        raise Damaged(path, "has no schema number")
    if schema > codec.SCHEMA:
        raise UsageError(
            f"{path} has schema {schema}, newer than the schema {codec.SCHEMA} that this proofkit reads. "
            "Upgrade proofkit to open it."
        )
    return dict(data)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")
