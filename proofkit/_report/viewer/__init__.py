"""report.html: one file, which needs only the evidence's own stills and recordings beside it."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from proofkit._report.document import Block, remarks
from proofkit._report.media import Drawn
from proofkit._report.phrases import differences
from proofkit._report.timeline import ticks
from proofkit._report.viewer import layout
from proofkit._words import printable

_HERE = Path(__file__).parent
_STYLES = ("page.css", "tables.css", "pairs.css", "timeline.css")


def viewer(blocks: Sequence[Block], folder: Path, drawn: Mapping[str, Drawn]) -> str:
    script = _source("viewer.js")
    return _template().render(
        sections=layout.sections(blocks),
        folder=folder,
        drawn=drawn,
        style=Markup("\n").join(map(_source, _STYLES)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> Markup:
    return Markup((_HERE / name).read_text("utf-8"))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(layout=layout, remarks=remarks, ticks=ticks, differences=differences)
    environment.filters["address"] = lambda path: quote(path, errors="replace")
    return environment.get_template("page.html.j2")
