"""Exit codes."""

from proofkit._exits import ExitCode as ExitCode
