"""The job summary of GitHub Actions."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._publish.api import Listener
from proofkit._publish.publication import Publication
from proofkit._report import escape
from proofkit._report.markdown import COMMENT_LIMIT

_VARIABLE = "GITHUB_STEP_SUMMARY"
_MOST_BYTES = 2**20
_UNHOSTED = "\n<sub>The stills and recordings are in this run's evidence artifact: open its report.html.</sub>\n"


def available() -> bool:
    return bool(os.environ.get(_VARIABLE))


def require() -> None:
    if not available():
        raise UsageError(f"There is no job summary to write: {_VARIABLE} is set only in GitHub Actions.")


def write(text: Callable[[int], str], listener: Listener) -> None:
    """Add to the summary. `text` is told how many characters still fit."""
    file = Path(os.environ[_VARIABLE])
    used = file.stat().st_size if file.exists() else 0
    limit = min(COMMENT_LIMIT, (_MOST_BYTES - used) // 4)  # a character takes four bytes at most
    if limit < 2_000:
        listener.warn("This step's job summary is full, so the report is not in it. Publish in a step of its own.")
        return
    with file.open("a", encoding="utf-8") as stream:
        stream.write("\n" * bool(used) + text(limit))


def unhosted(publication: Publication, notices: Sequence[str], limit: int) -> str:
    """The report with a link to the run's artifacts in place of each picture."""
    server, repository, run = (os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
    artifacts = escape.address(f"{server}/{repository}/actions/runs/{run}" if server and run else "") + "#artifacts"
    target = re.escape(f"({artifacts})")
    image_or_linked_image = rf"(\[)?!(\[(?:\\.|[^\\\]])*\]{target})(?(1)\]{target})"
    text = re.sub(
        image_or_linked_image, r"\2", publication.text(notices, limit - len(_UNHOSTED), lambda path: artifacts)
    )
    return text + _UNHOSTED * (artifacts in text)
