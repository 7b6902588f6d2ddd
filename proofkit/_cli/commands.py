"""The list of commands, and how their errors end. Each is a module beside this with a `command`, loaded on use."""

import gc
import importlib
import signal
import sys
import traceback

import click

from proofkit._cli import terminal
from proofkit._disks import os_errors_explained
from proofkit._errors import ProofkitError, UsageError
from proofkit._exits import ExitCode
from proofkit._version import __version__

_COMMANDS = {
    "run": "Run proofs at base and at head, then judge and report.",
    "sweep": "Find what a change fixes and breaks under failure, from a happy path.",
    "prove": "Prove a fix with the tests that the project already has.",
    "report": "Merge evidence folders, judge them and rebuild the report.",
    "verify": "Re-check an evidence folder's hashes, receipts and verdict.",
    "publish": "Upload the media and keep a pull request's comment up to date.",
    "demo": "Write the sample app as a repository and prove its fix.",
    "init": "Work out how this project is built and tested, and save that.",
    "targets": "List the functions that a Fault can name.",
    "gates": "Compare a test or lint command's failures across both commits.",
    "standin": "Show what a stand-in learns from a HAR file, and what it does not.",
    "mcp": "Serve a browser, and optionally proofs, to a coding agent.",
    "doctor": "Try the browser, the encoder and the hooks.",
    "clean": "Remove what dead runs left, and unused builds.",
    "record-agent": "Record a real ACP agent as a transcript to replay.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name.replace('-', '_')}").command
        gc.freeze()  # What was imported stays. Searching it for garbage at exit would be a tenth of a short command.
        gc.enable()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="proofkit")
def cli() -> None:
    """Prove a pull request's failure handling: inject a counted defect at base and at head, and compare."""


def exit_code() -> int:
    """Run the command line. A command returns its exit code, or nothing for 0."""
    if sys.platform == "win32":
        terminal.error("proofkit runs on Linux and macOS. On Windows, install it inside WSL: `wsl --install`.")
        return ExitCode.USAGE
    try:
        with os_errors_explained():
            return int(cli.main(prog_name="proofkit", standalone_mode=False) or ExitCode.OK)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        terminal.say("Interrupted.")
        return ExitCode.INTERRUPTED
    except ProofkitError as error:
        terminal.error(str(error))
        return ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.FAILED
    except Exception:
        terminal.error(f"proofkit itself has a bug. Please report it with this:\n{traceback.format_exc()}")
        return ExitCode.FAILED
