"""The errors that reach a user as one message, without a traceback."""


class ProofkitError(Exception):
    """Something went wrong. The message says what, where, and what to do about it."""


class UsageError(ProofkitError):
    """The command line, a declaration or an input file is wrong: exit code 2."""


class MachineryError(ProofkitError):
    """proofkit's own machinery failed, such as a browser that did not start. It says nothing about the app."""
