"""How a run tells what it is doing. It passes on no text of the app's, since nothing is redacted yet."""

from typing import Protocol


class Progress(Protocol):
    """Called from any thread. A task is a build or a cell."""

    def began(self, task: str) -> None: ...

    def ended(self, task: str, result: str) -> None: ...

    def say(self, news: str) -> None: ...


class Silence:
    def began(self, task: str) -> None:
        pass

    def ended(self, task: str, result: str) -> None:
        pass

    def say(self, news: str) -> None:
        pass
