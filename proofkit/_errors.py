"""The errors that reach a user as one message, without a traceback."""


class ProofkitError(Exception):
    """Something went wrong. The message says what, where, and what to do about it."""


class UsageError(ProofkitError):
    """The command line, a declaration or an input file is wrong: exit code 2."""


class MachineryError(ProofkitError):
    """proofkit's own machinery failed, such as a browser that did not start. It says nothing about the app."""


class Cancelled(ProofkitError):
    """A run was cancelled before its first cell, so there is no evidence."""

    def __init__(self, message: str = "The run was cancelled before its first cell.") -> None:
        super().__init__(message)
