"""What a source file defines and calls, and how it handles errors, in the same records for every language."""

from collections.abc import Mapping

from attrs import frozen


@frozen
class Body:
    """A function's own code, without that of the named functions inside it."""

    name: str  # as it follows the colon in a target; empty if no target can name it
    first_line: int
    last_line: int
    code: str  # equal in two versions that differ only in comments and layout
    alias: str = ""  # the variable that holds it, where a label names it: `const read = Effect.fn("Prices.get")(…)`
    failures: tuple[str, ...] = ()  # the classes of the typed failures that it makes, in Effect


@frozen
class Handler:
    """A `try` or its like, as a call inside it sees it."""

    errors: tuple[str | None, ...]  # those that it catches and names; None for any. A `finally` has none
    code: str  # what it does then, to be compared like a body's
    of_effect: bool = False  # the call only builds an effect, which runs later and elsewhere


@frozen(kw_only=True)
class CallSite:
    """A call of anything but a builtin."""

    within: str  # the name of the function around it
    name: str  # "get" for `self.store.get(…)`
    is_member: bool  # something stands before the name
    origin: str  # the module, as written, from which its first word was imported
    is_common: bool  # lists or strings have a method of that name
    first_line: int
    last_line: int
    handlers: tuple[Handler, ...]  # innermost first


@frozen
class Import:
    module: str  # as written: ".errors" or "./errors.js"
    name: str = ""  # empty for the whole module


@frozen(kw_only=True)
class Outline:
    bodies: tuple[Body, ...]
    calls: tuple[CallSite, ...]
    imports: Mapping[str, Import]  # by the name that each has in the file
    declared: frozenset[str]  # the other names at its top level
