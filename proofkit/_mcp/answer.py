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
from proofkit._secrets.redact import Redactor

# A model's API refuses the whole conversation over one image that is too large.
_LONGEST_SIDE = 4096
_MOST_BYTES = 3_500_000
_LONGEST_TEXT = 60_000
_LONGEST_FACT = 2_000
_HEADINGS = {"refused": "refused", "request-failed": "failed_requests", "console-error": "console_errors"}
_MOST_EVENTS = {"refused": 200, "request-failed": 20, "console-error": 20}


@frozen(kw_only=True)
class Answer:
    """It has no structured content, since some clients then show the model nothing else, not even the images."""

    error: str = ""
    facts: dict[str, Any] = Factory(dict)
    text: str = ""
    images: Sequence[bytes] = ()  # PNG

    def result(self, redactor: Redactor) -> CallToolResult:
        facts = json.dumps(_told(self.facts, redactor), ensure_ascii=False) if self.facts else ""
        error, text = (_shortened(redactor.without_secrets(each)) for each in (self.error, self.text))
        texts = filter(None, [f"{error}\n{facts}".strip(), text])
        content: list[ContentBlock] = [TextContent(text=each.encode(errors="replace").decode()) for each in texts]
        content += [
            ImageContent(data=base64.b64encode(_fit(png)).decode(), mime_type="image/png") for png in self.images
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


def some(texts: Sequence[str], most: int) -> list[str]:
    return [*texts[:most], *([f"… and {len(texts) - most:,} more"] if texts[most:] else [])]


def _told(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _told(member, redactor) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_told(member, redactor) for member in value]
    return clipped(redactor.without_secrets(value), _LONGEST_FACT) if isinstance(value, str) else value


def _shortened(text: str) -> str:
    over = len(text) - _LONGEST_TEXT
    return f"{text[:_LONGEST_TEXT]}\n… {over:,} more characters are left out." if over > 0 else text


def _fit(png: bytes) -> bytes:
    with Image.open(io.BytesIO(png)) as image:
        while max(image.size) > _LONGEST_SIDE or len(png) > _MOST_BYTES:
            side = min(_LONGEST_SIDE, max(image.size) * 3 // 4)
            image.thumbnail((side, side))
            image.save(smaller := io.BytesIO(), "PNG")
            png = smaller.getvalue()
    return png
