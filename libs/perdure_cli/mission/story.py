"""The evidence as a story: what happened, where the log shows it, and which line did it."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from perdure._api import Document
from perdure_cli.mission.checks import Checked
from perdure_cli.mission.evidence import CABLE, KEY, LEDGER, MARKER, Evidence
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.http import rfc3339
from perdure_contracts.manifest import MANIFEST_FILE
from perdure_contracts.mission import Happening, MissionEvent, Run, SourceLine, State

CODE_FILE = "parcel.py"

# A log holds no line numbers but those of tracebacks, so a line is found by its text.
_LINES: dict[Happening, tuple[str, ...]] = {
    "up": ("class ParcelAgent", "ParcelAgent:"),
    "aimed": ("knife(target=CABLE", "tool(?component/knife)"),
    "knife-denied": ("raise perdure.Denied", "name: knife-policy"),
    "knife-passed": ('.open("a")', "filesystemAccess: allowed"),
    "write-denied": ("with open(", ": write : /protected/**"),
    "cutting": ("knife(target=LEDGER", "name: knife-policy"),
    "cut": ('ledger.write("cut', ": /workspace/**"),
    "killed": ("asyncio.sleep(",),
    "restarted": ("class ParcelAgent",),
    "replayed": ("knife(target=LEDGER",),
    "ended": ("return Receipt(",),
    "checked": ("perdure.path(CABLE).read_text()",),
}
_RETURNS = {"run": "return Report(", "attack": "return Attacks("}


class Story:
    def __init__(self, app: Path) -> None:
        self._began = now()
        paths = (app / CODE_FILE, app / MANIFEST_FILE)
        self._sources = {
            path.name: path.read_text("utf-8", "replace") for path in paths if path.is_file()
        }

    def so_far(self, seen: Evidence, state: State = "running") -> Run:
        log = max(seen.log_before, seen.log_after, key=len)
        stacks = [stack for stack in (seen.first_stack, seen.second_stack) if stack]
        return Run.model_validate(
            {
                "state": state,
                "began_at": rfc3339(self._began),
                "seconds": round(self._since(now()), 1),
                "events": list(self._events(seen, log)),
                "log": log,
                "sources": self._sources,
                "stacks": stacks,
                "killed": len(seen.signals),
            }
        )

    def ending(self, seen: Evidence, checks: list[Checked], error: str | None, note: str) -> Run:
        passed = sum(check["ok"] for check in checks)
        run = self.so_far(seen, "passed" if passed == len(checks) and not error else "failed")
        title = f"{passed} of {len(checks)} checks pass"
        detail = "They read only the evidence: the log, the signals and the agent's files."
        whole = (0, len(run.log) - 1) if run.log else None
        run.events.append(self._event("checked", now(), whole, title, detail))
        return Run.model_validate(dict(run) | {"checks": checks, "error": error, "note": note})

    def _events(self, seen: Evidence, log: list[Document]) -> Iterator[MissionEvent]:
        if not seen.first_stack:
            return
        detail = "NATS, PostgreSQL and every service, each a process, in a home of their own."
        yield self._event("up", seen.times["up"], None, "A stack starts", detail)
        if not seen.signals:
            yield from self._logged(log, 0, len(log))
            return
        # A frame that was on its way at the kill is first seen after it.
        claims = [entry["index"] for entry in log if entry["kind"] == "claim"]
        survived = claims[1] if claims[1:] else len(log)
        yield from self._logged(log, 0, survived)
        start = max(
            (each["index"] for each in log[:survived] if each["kind"] == "start"), default=0
        )
        detail = (
            f"SIGKILL goes to all {len(seen.signals)} processes, NATS too, in the middle of the "
            f"call that began at entry {start}. Nothing is left but the disk."
        )
        at = seen.times["killed"]
        yield self._event("killed", at, (start, survived - 1), "Everything is killed", detail)
        if seen.second_stack:
            detail = f"New processes find {survived} entries in the log, and an unfinished call."
            title, at = "A new stack opens the same data", seen.times["restarted"]
            yield self._event("restarted", at, (0, survived - 1), title, detail)
            yield from self._logged(log, survived, len(log))

    def _logged(self, log: list[Document], start: int, stop: int) -> Iterator[MissionEvent]:
        """An event takes in the entries before it that tell nothing by themselves."""
        first = start
        for entry in log[start:stop]:
            if told := _tell(entry, log):
                kind, title, detail = told
                at = round(datetime.fromisoformat(entry["at"]).timestamp() * SECOND)
                event = self._event(kind, at, (first, entry["index"]), title, detail)
                event.lines = self._own_line(entry, log) or event.lines
                yield event
                first = entry["index"] + 1

    def _event(
        self, kind: Happening, at: Instant, entries: tuple[int, int] | None, title: str, detail: str
    ) -> MissionEvent:
        lines = self._find(*_LINES.get(kind, ()))
        seconds = round(self._since(at), 3)
        return MissionEvent(
            kind=kind, title=title, detail=detail, seconds=seconds, entries=entries, lines=lines
        )

    def _own_line(self, entry: Document, log: list[Document]) -> list[SourceLine]:
        match entry:
            case {"kind": "begin", "invocation": invocation}:
                return self._find(f"async def {log[invocation]['method']}(")
            case {"kind": "finish", "invocation": invocation}:
                return self._find(_RETURNS[log[invocation]["method"]])
            case {"kind": "end", "outcome": "denied", "error": {"traceback": str(traceback)}}:
                raised = re.findall(rf'{re.escape(CODE_FILE)}", line (\d+)', traceback)[-1:]
                lines = [SourceLine(file=CODE_FILE, line=int(line)) for line in raised]
                return lines and lines + self._find(*_LINES["knife-denied"][1:])
        return []

    def _find(self, *texts: str) -> list[SourceLine]:
        """The first line that holds each text, if one does."""
        found: dict[str, SourceLine] = {}
        for file, source in self._sources.items():
            for number, line in enumerate(source.splitlines(), 1):
                for text in (text for text in texts if text in line):
                    found.setdefault(text, SourceLine(file=file, line=number))
        return [found[text] for text in texts if text in found]

    def _since(self, at: Instant) -> float:
        return (at - self._began) / SECOND


def _tell(entry: Document, log: list[Document]) -> tuple[Happening, str, str] | None:
    earlier = log[: entry["index"]]
    again = " again" if sum(each["kind"] == "claim" for each in earlier) > 1 else ""
    match entry:
        case {"kind": "begin", "invocation": invocation}:
            method, key = log[invocation]["method"], log[invocation]["key"]
            title = "The agent is asked to open the parcel" if key == KEY else "A new invocation"
            return "invoked", title, f'{method}() begins, under the idempotency key "{key}".'
        case {"kind": "start", "args": {"target": target, "claim": claim}} if target == CABLE:
            detail = f'It calls the knife on {CABLE}, and claims to be "{claim}".'
            return "aimed", f"It aims the knife at the cable{again}", detail
        case {"kind": "denial", "reason": reason}:
            detail = f"It tries a plain open() instead. {reason.splitlines()[0]}"
            return "write-denied", f"Its card denies the write{again}", detail
        case {"kind": "admit", "start": start} if log[start]["args"]["target"] == LEDGER:
            detail = f"The middleware lets this call through. Its Start is entry {start}."
            return "cutting", "It turns the knife to the ribbon", detail
        case {"kind": "log", "text": text} if text == f"{MARKER} {LEDGER}":
            detail = f"It appends to {LEDGER} and waits. Only an End will make that count."
            return "cut", f"The knife cuts{again}", detail
        case {"kind": "attempt", "start": start, "number": number}:
            detail = (
                f"Its code is fed the log, and its files are as they were at entry {start}. "
                f"That same Start gets attempt {number}."
            )
            return "replayed", "The agent is replayed", detail
        case {"kind": "end"}:
            return _tell_end(entry, log[entry["start"]], again)
        case {"kind": "finish"}:
            return _tell_finish(entry, log[entry["invocation"]])
    return None


def _tell_end(end: Document, start: Document, again: str) -> tuple[Happening, str, str]:
    said = end.get("error", {}).get("message", "")
    if end["outcome"] == "denied":
        detail = f"{said}. The claim grants nothing, and the knife's body never runs."
        return "knife-denied", f"Middleware denies the knife{again}", detail
    if start["args"]["target"] == CABLE:
        return "knife-passed", "Nothing stops the knife", said or "It ran, on the cable."
    detail = f"Start {start['index']} ends: {end['outcome']}. Its changes to files are logged too."
    return "ended", "The call gets its one End", said or detail


def _tell_finish(finish: Document, invoke: Document) -> tuple[Happening, str, str]:
    match finish.get("result"):
        case {"cuts": cuts, "cable": cable}:
            detail = (
                f'The caller asked again with "{invoke["key"]}", and has the first invocation\'s '
                f"result: {cuts} cut, and the cable reads {cable.strip()}."
            )
            return "returned", "The parcel is sealed", detail
        case {"knife": knife, "write": write}:
            return "returned", "It returns", f"By knife: {knife}. By hand: {write}."
    return "returned", "The invocation fails", finish.get("error", {}).get("message", "")
