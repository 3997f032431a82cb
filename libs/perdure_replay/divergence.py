"""Telling whether code does what its log says, and saying so when it does not."""

import functools
import linecache
import os
import sys
from types import FrameType

from perdure_contracts.entries import Abandon, Begin, Finish, Snapshot, Start
from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.payloads import Blob, Payload, storable

_NOT_THE_APP = {"perdure", "perdure_cli", "perdure_replay", *sys.stdlib_module_names}


class Diverged(Exception):
    def __init__(
        self, index: int, logged: BaseEntry | None, issued: BaseEntry | None, source: str
    ) -> None:
        lines = [
            f"The code no longer does what entry {index} of its log says.",
            f"  The log:  {describe(logged)}",
            f"  The code: {describe(issued)}",
        ]
        if source:
            path, _, number = source.rpartition(":")
            text = linecache.getline(path, int(number)).strip()
            lines.append(f"  At {os.path.basename(path)}:{number}: {text}")
        super().__init__("\n".join(lines))
        self.source = source


def same_command(logged: BaseEntry, issued: BaseEntry) -> bool:
    if isinstance(logged, Start) and isinstance(issued, Start):
        return (
            logged.tool == issued.tool
            and logged.via == issued.via
            and logged.target == issued.target
            and _same_payload(logged.args, issued.args)
        )
    if isinstance(logged, Abandon) and isinstance(issued, Abandon):
        return logged.start == issued.start
    if isinstance(logged, Finish) and isinstance(issued, Finish):
        # Callers get the logged result, so one that holds, say, a process id does no harm.
        return logged.outcome == issued.outcome
    return False


def same_result(logged: Finish, issued: Finish) -> bool:
    return _same_payload(logged.result or "", issued.result or "")


def describe_frame(frame: FrameType) -> str:
    """`path:line`, or nothing for a frame of perdure or the standard library."""
    if not _is_the_app(frame.f_globals.get("__name__", "")):
        return ""
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def calling_line() -> str:
    frame: FrameType | None = sys._getframe(1)
    # A task that runs a tool directly has only the loop beneath it, and then the worker.
    while frame and (module := frame.f_globals.get("__name__", "")) != "perdure_replay.loop":
        if _is_the_app(module):
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


@functools.lru_cache(maxsize=1024)
def _is_the_app(module: str) -> bool:
    return module.partition(".")[0] not in _NOT_THE_APP


def _same_payload(logged: Payload, issued: Payload) -> bool:
    if isinstance(issued, str) and not isinstance(logged, str):
        return logged == Blob.of(issued.encode())
    return logged == issued


def describe(entry: BaseEntry | None) -> str:
    match entry:
        case Start(args=Blob(size=size)):
            return f"calls {_callee(entry)} with {size} bytes of arguments"
        case Start(args=str(args)):
            return f"calls {_callee(entry)} with {storable(args, 400)}"
        case Abandon():
            return f"stops waiting for the call at entry {entry.start}"
        case Finish(error=None):
            return "returns"
        case Finish(error=error) if error:
            return f"raises {error.type}: {storable(error.message, 400)}"
        case Begin() | Snapshot():
            return "has finished the invocation"
    return "waits"


def _callee(start: Start) -> str:
    return f"{start.target.method} on {start.target.agent}" if start.target else start.tool
