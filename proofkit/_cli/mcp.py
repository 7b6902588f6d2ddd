"""proofkit mcp"""

import importlib.metadata
from pathlib import Path
from typing import Any

import click

from proofkit._browser.guard.policy import Allowed
from proofkit._cli import terminal
from proofkit._cli.options import out_option, seconds
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import store
from proofkit._exits import ExitCode
from proofkit._mcp.options import ServerOptions

_SDK_MAJOR = "2"


def _origin(text: str) -> str:
    try:
        Allowed.parse(text)
    except UsageError:
        raise click.BadParameter(f"{text!r} is not an origin with no path, such as https://preview.example.") from None
    return text


@click.command("mcp")
@click.option("--http", is_flag=True, help="Serve HTTP on 127.0.0.1, and print the URL and a bearer as one JSON line.")
@click.option("--port", metavar="N", type=click.IntRange(1, 65535), help="The port for --http. Default: a free one.")
@click.option("--ttl", metavar="SECONDS", type=seconds, help="End the lease after this long.")
@out_option
@click.option("--allow", metavar="ORIGIN", type=_origin, multiple=True, help="Let captures reach this origin too.")
@click.option("--allow-run", is_flag=True, help="Let the agent run proofs, and so any code, with your rights.")
@click.option(
    "--repo",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The repository, or a folder in it.",
)
@click.option("--browser", metavar="PATH", help="The Chromium to use.")
def command(**given: Any) -> ExitCode:
    """Serve a browser, and optionally proofs, to a coding agent over the Model Context Protocol.

    It speaks on standard input and output unless --http is given. The browser reaches only this machine. When the
    lease ends, by the client's leaving, a signal or --ttl, nothing that it started is left running.
    """
    options = ServerOptions(**given)
    if options.port and not options.http:
        raise UsageError("--port says where --http listens. Add --http, or leave it out.")
    store.require_empty(options.out)
    _require_sdk()
    from proofkit._mcp.serve import serve

    ending = serve(options)
    terminal.say(f"The lease has ended: {ending.why}.")
    for folder in ending.evidence:
        terminal.say(f"Evidence: {folder}")
    return ExitCode.INTERRUPTED if ending.signalled else ExitCode.OK


def _require_sdk() -> None:
    try:
        version = importlib.metadata.version("mcp")
    except importlib.metadata.PackageNotFoundError:
        version = None
    if not version or version.partition(".")[0] != _SDK_MAJOR:
        found = f"version {version} is installed" if version else "it is not installed"
        raise ProofkitError(
            f"proofkit mcp needs version {_SDK_MAJOR} of the MCP SDK, and {found}. "
            "Install proofkit with its mcp extra: `pip install './proofkit[mcp]'`, with the path of your clone."
        )
