"""The tools that clients' own transcripts say they ran. Only names and times are taken."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_guard.home import GuardHome
from perdure_guard.install.sites import site_of

Line = dict[str, Any]

_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_ANTIGRAVITY_STEPS = {
    "RUN_COMMAND": "run_command",
    "VIEW_FILE": "view_file",
    "LIST_DIRECTORY": "list_dir",
    "CODE_ACTION": "write_to_file",
}


class Ran(NamedTuple):
    session: str
    """The client's own id. Empty where its hooks may give another, as for a subagent."""
    tool: str
    asked_at: Instant
    ended_at: Instant


@dataclass
class _File:
    path: Path
    read_to: int = 0
    head: Line | None = None
    """Its first line."""
    asked: dict[str, tuple[str, Instant]] = field(default_factory=dict)
    ended: set[str] = field(default_factory=set)

    def ask(self, call_id: str, tool: str, line: Line) -> None:
        if len(self.asked) >= limits.QUIET_REMEMBERED:
            self.asked.clear()
        self.asked[call_id] = tool, _time_of(line)

    def end(self, call_id: str, session: str, line: Line) -> Ran:
        return Ran(session, *self.asked.pop(call_id), _time_of(line))


# A call that failed may have been refused before any hook, so it proves nothing.


def _antigravity(file: _File, line: Line) -> Iterator[Ran]:
    """A step has no call's id. It was asked for in the model's last answer."""
    time = {"timestamp": line["created_at"]}
    if line["type"] == "PLANNER_RESPONSE":
        file.ask("", "", time)
    elif (line["source"], line["status"]) == ("MODEL", "DONE"):
        tool, (_, asked_at) = _ANTIGRAVITY_STEPS[line["type"]], file.asked[""]
        yield Ran(file.path.parents[2].name, tool, asked_at, _time_of(time))


def _claude_code(file: _File, line: Line) -> Iterator[Ran]:
    for block in line["message"]["content"]:
        if block["type"] == "tool_use":
            file.ask(block["id"], block["name"], line)
        elif block["type"] == "tool_result" and not block.get("is_error"):
            yield file.end(block["tool_use_id"], line.get("sessionId") or file.path.stem, line)


def _codex(file: _File, line: Line) -> Iterator[Ran]:
    item, meta = line["payload"], (file.head or {}).get("payload", {})
    if item["type"] in ("function_call", "custom_tool_call"):
        file.ask(item["call_id"], item.get("namespace", "") + item["name"], line)
    elif item["type"] in ("function_call_output", "custom_tool_call_output"):
        is_subagent = isinstance(meta.get("source"), dict)
        yield file.end(item["call_id"], "" if is_subagent else meta.get("id", ""), line)


def _copilot(file: _File, line: Line) -> Iterator[Ran]:
    data = line["data"]
    if line["type"] == "tool.execution_start":
        file.ask(data["toolCallId"], data["toolName"], line)
    elif line["type"] == "tool.execution_complete" and data["success"]:
        is_subagent = data.get("parentToolCallId") or line.get("agentId")
        yield file.end(data["toolCallId"], "" if is_subagent else file.path.parent.name, line)


def _gemini(file: _File, line: Line) -> Iterator[Ran]:
    """It writes a message again, whole, each time that it adds to it."""
    for call in line["toolCalls"]:
        if call["status"] == "success" and call["id"] not in file.ended:
            if len(file.ended) >= limits.QUIET_REMEMBERED:
                file.ended.clear()
            file.ended.add(call["id"])
            session = (file.head or {}).get("sessionId", "")
            yield Ran(session, call["name"], _time_of(line), _time_of(call))


class _Format(NamedTuple):
    pattern: str
    """In the client's folder."""
    read: Callable[[_File, Line], Iterator[Ran]]


FORMATS = {
    "antigravity": _Format(
        "antigravity*/brain/*/.system_generated/logs/transcript.jsonl", _antigravity
    ),
    "claude-code": _Format("projects/*/**/*.jsonl", _claude_code),
    "codex": _Format("sessions/*/*/*/rollout-*.jsonl", _codex),
    "copilot": _Format("session-state/*/events.jsonl", _copilot),
    "gemini": _Format("tmp/*/chats/session-*.jsonl", _gemini),
}


class Transcripts:
    """One client's, from the moment `since` on. Its methods block."""

    def __init__(self, home: GuardHome, client: str, since: Instant) -> None:
        sign = site_of(client, home).signs[0]
        self._folder = sign.parent if client in ("antigravity", "gemini") else sign
        self._format = FORMATS[client]
        self._since = since
        self._files: dict[Path, _File] = {}

    def news(self) -> list[Ran]:
        known, self._files, found = self._files, {}, list[Ran]()
        for path in self._folder.glob(self._format.pattern):
            with contextlib.suppress(OSError):
                info, file = path.stat(), known.get(path)
                if file is None or info.st_size < file.read_to:
                    # Of a file that is new to us, only the end can be of our time.
                    is_old = info.st_mtime_ns // 1000 < self._since - SECOND
                    skipped = info.st_size - (0 if is_old else limits.TRANSCRIPT_BYTES)
                    file = _File(path, max(0, skipped))
                self._files[path] = file
                if info.st_size > file.read_to:
                    found += self._read(file)
        # A session that is resumed or forked brings its history along.
        return [ran for ran in found if ran.asked_at >= self._since]

    def _read(self, file: _File) -> Iterator[Ran]:
        with file.path.open("rb") as opened:
            file.head = file.head or _essentials(opened.readline(limits.TRANSCRIPT_BYTES))
            opened.seek(file.read_to, os.SEEK_SET)
            data = opened.read(limits.TRANSCRIPT_BYTES)
        # A line without its end is still being written, unless it is too long for us.
        whole = data.rfind(b"\n") + 1
        file.read_to += whole or (len(data) if len(data) == limits.TRANSCRIPT_BYTES else 0)
        for text in data[:whole].split(b"\n"):
            # Most lines are of other kinds, and the formats change from month to month.
            with contextlib.suppress(*_UNREADABLE):
                yield from self._format.read(file, json.loads(text))


def _essentials(text: bytes) -> Line | None:
    """Of a first line, which may also hold a prompt."""
    with contextlib.suppress(*_UNREADABLE):
        line = json.loads(text)
        meta = {key: line.get("payload", {}).get(key, "") for key in ("id", "source")}
        return {"sessionId": line.get("sessionId", ""), "payload": meta}
    return None


def _time_of(line: Line) -> Instant:
    return int(datetime.fromisoformat(line["timestamp"]).timestamp() * SECOND)
