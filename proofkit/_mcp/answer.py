"""What a tool tells the agent."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import Factory, frozen
from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent
from PIL import Image

from proofkit._evidence.events import PageEvent
from proofkit._report.phrases import clipped
from proofkit._secrets import Redactor

# Some clients refuse a result of over 1 MB, and some models' APIs a conversation with an image over 2,000 pixels.
_MOST_BYTES = 950_000
_LONGEST_SIDE = 2000
_MOST_TEXT_BYTES = 400_000
_LONGEST_TEXT = 60_000
_LONGEST_FACT = 2_000
_HEADINGS = {"refused": "refused", "request-failed": "failed_requests", "console-error": "console_errors"}
_MOST_EVENTS = {"refused": 200, "request-failed": 20, "console-error": 20}


@frozen(kw_only=True)
class Answer:
    """An answer has no structured content: some clients then show the model nothing else, not even the images."""

    error: str = ""
    facts: dict[str, Any] = Factory(dict)
    text: str = ""
    images: Sequence[bytes] = ()  # PNG

    def result(self, redactor: Redactor) -> CallToolResult:
        error, text = (_shortened(redactor.without_secrets(each)) for each in (self.error, self.text))
        texts = filter(None, [f"{error}\n{_facts(_told(self.facts, redactor))}".strip(), text])
        content: list[ContentBlock] = [TextContent(text=each.encode(errors="replace").decode()) for each in texts]
        left = _MOST_BYTES - sum(len(json.dumps(block.model_dump())) for block in content)
        content += [
            ImageContent(data=base64.b64encode(png).decode(), mime_type="image/png")
            for png in _scaled_together(self.images, left * 3 // 4)  # base64 adds a third
        ]
        return CallToolResult(content=content, is_error=bool(self.error))


def event_facts(events: Iterable[PageEvent]) -> dict[str, list[str]]:
    """Each distinct event once, with its count. "refused" is there even if nothing was."""
    counts: dict[str, dict[str, int]] = {"refused": {}}
    for event in events:
        seen = counts.setdefault(event.kind, {})
        seen[event.text] = seen.get(event.text, 0) + 1
    return {
        _HEADINGS[kind]: some(
            [text + (f" ({n} times)" if n > 1 else "") for text, n in seen.items()], _MOST_EVENTS[kind]
        )
        for kind, seen in counts.items()
    }


def some(texts: Sequence[Any], most: int) -> list[Any]:
    return [*texts[:most], *([f"… and {len(texts) - most:,} more"] if texts[most:] else [])]


def _told(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _told(member, redactor) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_told(member, redactor) for member in value]
    return clipped(redactor.without_secrets(value), _LONGEST_FACT) if isinstance(value, str) else value


def _facts(facts: dict[str, Any]) -> str:
    """As JSON. If that is too long, the longest lists are halved."""
    lists = {name: value for name, value in facts.items() if isinstance(value, list)}
    kept = {name: len(value) for name, value in lists.items()}
    while _size(text := json.dumps(facts, ensure_ascii=False)) > _MOST_TEXT_BYTES and any(kept.values()):
        name = max(filter(kept.get, kept), key=lambda name: _size(facts[name]))
        kept[name] //= 2
        facts = facts | {name: some(lists[name], kept[name])}
    return text if facts else ""


def _shortened(text: str) -> str:
    kept = text[:_LONGEST_TEXT]
    while _size(kept) > _MOST_TEXT_BYTES // 2:
        kept = kept[: len(kept) // 2]
    return text if kept == text else f"{kept}\n… {len(text) - len(kept):,} more characters are left out."


def _size(value: Any) -> int:
    return len(json.dumps(value))


def _scaled_together(pngs: Sequence[bytes], most_bytes: int) -> list[bytes]:
    """Each gets an equal share of the bytes, and what the small ones leave goes to the large ones."""
    scaled = list(pngs)
    for done, index in enumerate(sorted(range(len(pngs)), key=lambda index: len(pngs[index]))):
        scaled[index] = _scaled(pngs[index], most_bytes // (len(pngs) - done))
        most_bytes -= len(scaled[index])
    return scaled


def _scaled(png: bytes, most_bytes: int) -> bytes:
    with Image.open(io.BytesIO(png)) as original:
        side = max(original.size)
        while side > _LONGEST_SIDE or (len(png) > most_bytes and side > 1):
            side = min(_LONGEST_SIDE, max(1, int(side * min(1, 0.9 * (most_bytes / len(png)) ** 0.5))))
            image = original.convert("RGB")
            image.thumbnail((side, side))
            image.save(smaller := io.BytesIO(), "PNG")
            png = smaller.getvalue()
    return png
