"""Whoever is told how publishing goes."""

from typing import Protocol


class Listener(Protocol):
    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...
