"""report.html: one file, which needs only the evidence's own stills and recordings beside it."""

import base64
import contextlib
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from proofkit._report.content.source import scenario_anchor
from proofkit._report.document import Block, lines_of, remarks, words
from proofkit._report.media import SQUARE, Drawn
from proofkit._report.phrases import counted, differences
from proofkit._report.timeline import ticks
from proofkit._report.viewer import layout
from proofkit._words import printable

_HERE = Path(__file__).parent
_STYLES = ("page.css", "tables.css", "code.css", "pairs.css", "timeline.css")


def viewer(blocks: Sequence[Block], folder: Path, drawn: Mapping[str, Drawn]) -> str:
    script = _source("viewer.js")
    return _template().render(
        sections=layout.sections(blocks),
        folder=folder,
        drawn=drawn,
        style=Markup("\n").join(map(_source, _STYLES)),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _source(name: str) -> Markup:
    return Markup((_HERE / name).read_text("utf-8"))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling costs more than all the rest of a small report. Like Python's own, this cache may be unwritable."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        bytecode_cache=_CompiledTemplates(str(_HERE / "__pycache__"), f"jinja-{jinja2.__version__}-%s.pyc"),
        auto_reload=False,
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = (counted, differences, lines_of, remarks, scenario_anchor, ticks, words)
    environment.globals.update({each.__name__: each for each in helpers}, layout=layout, SQUARE=SQUARE)
    environment.filters.update(address=lambda path: quote(path, errors="replace"), base64=_base64)
    return environment.get_template("page.html.j2")
