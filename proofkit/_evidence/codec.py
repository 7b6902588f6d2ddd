"""Records as JSON, and back."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import attrs
from cattrs.preconf.json import make_converter

T = TypeVar("T")

SCHEMA = 3  # the newest. A file has the oldest schema whose readers understand it.

_converter = make_converter()


@functools.lru_cache(maxsize=4096, typed=True)
def _shared(value: T) -> T:
    """Thousands of cells say much the same, so they keep one copy of it."""
    return value


for _kind in (str, float):
    _converter.register_structure_hook(_kind, lambda value, kind: _shared(kind(value)))
_converter.register_structure_hook_func(
    lambda kind: kind in (tuple[str, ...], tuple[int, ...]),
    lambda values, kind: _shared(tuple(map(kind.__args__[0], values))),
)


# cattrs forgets the code that it has generated whenever it meets a new kind of tuple or dict.
_writer: Callable[[type], Any] = functools.cache(_converter.get_unstructure_hook)
_reader: Callable[[type], Any] = functools.cache(_converter.get_structure_hook)


def prepare(*, written: Iterable[type], read: Iterable[type] = ()) -> None:
    """Generate now the code for these records, which otherwise each forked worker would do again."""
    for kind in written:
        _writer(kind)
    for kind in read:
        _reader(kind)


def to_json(record: object) -> Any:
    return json.loads(json.dumps(plain(record)))


def plain(record: object) -> Any:
    """What `json.dumps` can spell."""
    return _writer(type(record))(record)


def from_json(data: Any, kind: type[T]) -> T:
    """Unknown members are ignored, so that a release can add a field without a new schema."""
    record: T = _reader(kind)(data, kind)
    return record


def dump(data: dict[str, Any]) -> bytearray:
    """The bytes of a stored file: a line for each member, and for each item of a list among them."""
    spell = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_members).encode
    stored, separator = bytearray(), "{\n"
    for name, member in {"schema": 1, **data}.items():
        if member and isinstance(member, list | tuple):
            text = "[\n    " + ",\n    ".join(map(spell, member)) + "\n  ]"
        else:
            text = spell(member)
        # Inside a JSON string, this spells a lone surrogate the way that JSON does.
        stored += f"{separator}  {spell(name)}: {text}".encode(errors="backslashreplace")
        separator = ",\n"
    return stored + b"\n}\n"


def dump_indented(data: dict[str, Any]) -> bytearray:
    """Slower, for a file that people read. Records in it are spelt one at a time, to spare memory."""
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, allow_nan=False, default=_members)
    stored = bytearray()
    for piece in encoder.iterencode({"schema": 1, **data}):
        stored += piece.encode(errors="backslashreplace")
    return stored + b"\n"


def _members(record: attrs.AttrsInstance) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False)


def digest(data: Any) -> str:
    """Of the values, not of their spelling: 20 and 20.0 are one number."""
    values = json.loads(
        json.dumps(data), parse_float=lambda text: int(number) if (number := float(text)).is_integer() else number
    )
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
