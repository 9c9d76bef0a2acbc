"""How long work tells its caller where it stands."""

from typing import Protocol


class Progress(Protocol):
    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        """Begin a stage; `total` is its number of answers, if it has one."""

    def advance(self, count: int) -> None: ...

    def note(self, message: str) -> None:
        """Something that the user should know, though the work goes on."""


class Silent:
    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        pass

    def advance(self, count: int) -> None:
        pass

    def note(self, message: str) -> None:
        pass


SILENT = Silent()
