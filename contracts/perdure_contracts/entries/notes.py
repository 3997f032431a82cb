"""Entries that tell of the work, and play no part in it."""

from typing import Literal

from perdure_contracts.entries.base import Note


class Denial(Note):
    """Code tried to use a file or the network directly, and its card did not allow it."""

    kind: Literal["denial"] = "denial"
    verb: str
    resource: str
    reason: str


class Log(Note):
    """A line from `print` or `logging`."""

    kind: Literal["log"] = "log"
    stream: Literal["stdout", "stderr"] = "stdout"
    text: str


class Report(Note):
    """A value from `perdure.progress`, for whoever follows the invocation."""

    kind: Literal["progress"] = "progress"
    invocation: int = 0
    value: str
    """JSON text."""
