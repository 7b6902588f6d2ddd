"""`proofkit report`."""

from pathlib import Path

import click

from proofkit._cli.conclude import show_result
from proofkit._cli.options import json_option
from proofkit._disks import os_errors_explained
from proofkit._engine.result import conclude
from proofkit._errors import UsageError
from proofkit._evidence import merge, store
from proofkit._exits import ExitCode
from proofkit._report import write_into


@click.command()
@click.argument(
    "folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--out", metavar="DIR", type=click.Path(path_type=Path), help="A new or empty folder for the merged evidence."
)
@click.option("--media-url", metavar="PREFIX", help="Where the folder is hosted; report.md links its media there.")
@click.option(
    "--into", metavar="FILE", type=click.Path(path_type=Path), help="Also put the report in this file's marked section."
)
@json_option
def command(
    folders: tuple[Path, ...], out: Path | None, media_url: str | None, into: Path | None, as_json: bool
) -> ExitCode:
    """Judge evidence and rebuild its report. Several folders are merged, and judged as one run.

    One folder is rebuilt in place unless --out is given. The exit code is the verdict's, as for `proofkit run`.
    """
    if media_url is not None and not media_url.strip():
        raise UsageError("--media-url is empty. Give the address at which the evidence folder is hosted.")
    folder, parts = folders[0], {}
    if out is not None or len({each.resolve() for each in folders}) > 1:
        parts = merge.read_all(folders)
        folder = store.new_folder(out, Path.cwd())
    with os_errors_explained(folder):
        if parts:
            merge.merge(parts, folder)
        result = conclude(folder, media_url=media_url)
    code = show_result(result, as_json=as_json)
    if into is not None:
        write_into(into, folder, media_url=media_url)
    return code
