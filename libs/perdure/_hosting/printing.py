"""Sends what an agent or a tool prints to the agent's log, a line at a time."""

import io
import logging
import sys
import weakref
from typing import Literal, TextIO

from perdure._context import running
from perdure_contracts import limits
from perdure_contracts.entries import Log
from perdure_contracts.payloads import storable


class LogStream(io.TextIOBase):
    """Stands in for `sys.stdout` or `sys.stderr`. Other code's text goes to the real one."""

    encoding = "utf-8"
    errors = "strict"  # Without it, `input` does not edit lines at a debugger's prompt.

    def __init__(self, stream: Literal["stdout", "stderr"], real: TextIO) -> None:
        self._stream = stream
        self._real = real
        self._unfinished: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()

    @property
    def buffer(self) -> object:
        return self._real.buffer

    def fileno(self) -> int:
        return self._real.fileno()

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        place = running.get()
        if place is None:
            return self._real.write(text)
        *lines, rest = (self._unfinished.pop(place, "") + text).split("\n")
        if len(rest) > limits.NOTE_CHARS:
            lines.append(rest)
        elif rest:
            self._unfinished[place] = rest
        for line in lines:
            place.note(Log(stream=self._stream, text=storable(line, limits.NOTE_CHARS)))
        return len(text)

    def flush(self) -> None:
        place = running.get()
        if place is None:
            if not self._real.closed:  # As pytest's may be, by the time that this is collected.
                self._real.flush()
        elif place in self._unfinished:
            self.write("\n")


def redirect_output() -> None:
    """For the rest of this process's life, and for `logging` too."""
    sys.stdout = LogStream("stdout", sys.stdout)
    sys.stderr = LogStream("stderr", sys.stderr)
    # Not a handler on the root logger, which would make the app's own `basicConfig` do nothing.
    assert logging.lastResort
    logging.lastResort.setLevel(logging.NOTSET)
    logging.lastResort.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.root.setLevel(logging.INFO)
