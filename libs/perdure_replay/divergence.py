"""Telling whether code does what its log says, and saying so when it does not."""

import functools
import linecache
import os
import sys
from types import FrameType

from perdure_contracts import limits
from perdure_contracts.entries import Abandon, Begin, Finish, Snapshot, Start
from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.payloads import Blob, Payload, storable
from perdure_contracts.web import RequestDigest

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
        if differ_in_body(logged, issued):
            lines.append(
                "  The body differs, as it does with another prompt, model or set of tools. "
                "`perdure replay AGENT --code DIR` shows how."
            )
        if source:
            path, _, number = source.rpartition(":")
            text = linecache.getline(path, int(number)).strip()
            lines.append(f"  At {os.path.basename(path)}:{number}: {text}")
        super().__init__("\n".join(lines))
        self.index, self.logged, self.issued, self.source = index, logged, issued, source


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


def differ_in_body(logged: BaseEntry | None, issued: BaseEntry | None) -> bool:
    """Whether both are HTTP requests, alike but for their bodies."""
    old, new = _request_in(logged), _request_in(issued)
    return bool(old and new and (old.method, old.url) == (new.method, new.url) and old != new)


def _request_in(entry: BaseEntry | None) -> RequestDigest | None:
    if isinstance(entry, Start) and entry.via == "http" and isinstance(entry.args, str):
        return RequestDigest.model_validate_json(entry.args)
    return None


def same_result(logged: Finish, issued: Finish) -> bool:
    return _same_payload(logged.result or "", issued.result or "")


def describe_frame(frame: FrameType) -> str:
    """`path:line`, or nothing for a frame of perdure, the standard library or a package."""
    if not _may_be_the_app(frame.f_globals.get("__name__", "")):
        return ""
    file = frame.f_code.co_filename  # Last, since reading it runs every audit hook.
    is_installed = "/site-packages/" in file or "/dist-packages/" in file
    return "" if is_installed else f"{file}:{frame.f_lineno}"


def calling_line() -> str:
    frame: FrameType | None = sys._getframe(1)
    # A task that runs a tool directly has only the loop beneath it, and then the worker.
    while frame and (module := frame.f_globals.get("__name__", "")) != "perdure_replay.loop":
        if _may_be_the_app(module) and (source := describe_frame(frame)):
            return source
        frame = frame.f_back
    return ""


@functools.lru_cache(limits.REMEMBERED_MODULES)
def _may_be_the_app(module: str) -> bool:
    return module.partition(".")[0] not in _NOT_THE_APP


def _same_payload(logged: Payload, issued: Payload) -> bool:
    if isinstance(issued, str) and not isinstance(logged, str):
        return logged == Blob.of(issued.encode())
    return logged == issued


def describe(entry: BaseEntry | None) -> str:
    if request := _request_in(entry):
        body = f", with {request.body.size:,} bytes" if request.body.size else ""
        return f"sends {request.method} {storable(request.url, 400)}{body}"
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
