"""A value that must not be stored or printed."""

from attrs import frozen


@frozen
class Secret:
    name: str
    value: str
