"""Sessions' names, labels and containment.

A session that has any is a file, to which changes are appended. So they outlive the daemon, and a
hook that decides by itself shares them without a lock.
"""

import contextlib
import hashlib
import logging
import os
import shlex
import time
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.policy import Containment
from perdure_contracts.rules import Measure
from perdure_guard.home import GuardHome, open_private

log = logging.getLogger(__name__)


def session_id(machine: str, client: str, own_id: str) -> str:
    """`machine:client:id`. It has no slash and only those colons, so it is never a durable
    agent's id, nor that of a session elsewhere."""
    own = quote(own_id, safe="", errors="replace")
    if len(own) > limits.GUARD_SESSION_CHARS:
        own = hashlib.sha256(own.encode()).hexdigest()
    return f"{quote(machine, safe='')}:{quote(client, safe='')}:{own}"


def renamed_session(session: str, machine: str) -> str:
    return f"{quote(machine, safe='')}:{session.partition(':')[2]}"


def how_the_user_lifts(session: str) -> str:
    command = f"perdure guard lift {shlex.quote(session)}"
    return f"The user can lift that with `{command}`, in a terminal of their own."


class _Change(Contract):
    version: Literal[1] = 1
    labels: tuple[str, ...] = ()
    containment: Containment | None = None


class Standing(NamedTuple):
    labels: tuple[str, ...]
    measures: Mapping[Measure, Containment]
    lifted_at: Instant
    """When a measure was last lifted, or 0."""


class Sessions:
    def __init__(self, home: GuardHome) -> None:
        self._folder = home.sessions
        self._unwritten: dict[str, bytes] = {}
        """What a full disk would not take. It holds for as long as this process lives."""

    def standing(self, session: str) -> Standing:
        changes, path = b"", _path(self._folder, session)
        # Most sessions have no file, and this is the quickest way to find that.
        if os.access(path, os.F_OK):
            with contextlib.suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                changes = file.read()
        return _standing(changes + self._unwritten.get(session, b""))

    def label(self, session: str, labels: tuple[str, ...]) -> None:
        self._append(session, _Change(labels=labels))

    def contain(self, containment: Containment) -> None:
        """Imposes a measure, or lifts it."""
        self._append(containment.name, _Change(containment=containment))

    def containment(self) -> Iterator[Containment]:
        """What is in force."""
        for path in Path(self._folder).glob("*.jsonl"):
            yield from _standing(path.read_bytes()).measures.values()

    def forget_old(self) -> None:
        """Containment is never forgotten."""
        oldest = time.time() - limits.GUARD_LABEL_DAYS * 86400
        for path in Path(self._folder).glob("*.jsonl"):
            if path.stat().st_mtime < oldest and not _standing(path.read_bytes()).measures:
                path.unlink()

    def _append(self, session: str, change: _Change) -> None:
        # The line end comes first, so that a line that was cut short spoils no other.
        line = b"\n" + change.model_dump_json().encode()
        try:
            with open(_path(self._folder, session), "ab", opener=open_private) as file:
                file.write(line)
                file.flush()
                if change.containment:
                    os.fsync(file.fileno())
        except OSError as error:
            log.error("A change to the session %s could not be stored: %s", session, error)
            self._unwritten[session] = self._unwritten.get(session, b"") + line


@lru_cache(limits.GUARD_RECENT_CALLS)
def _path(folder: str, session: str) -> str:
    name = hashlib.sha256(session.encode(errors="replace")).hexdigest()[:32]
    return os.path.join(folder, f"{name}.jsonl")


@lru_cache(maxsize=limits.GUARD_RECENT_CALLS)
def _standing(changes: bytes) -> Standing:
    labels: set[str] = set()
    measures: dict[Measure, Containment] = {}
    lifted_at = 0
    for line in changes.split(b"\n")[1:]:
        with contextlib.suppress(ValidationError):
            change = _Change.model_validate_json(line)
            labels.update(change.labels)
            if (measure := change.containment) and measure.lifted:
                measures.pop(measure.measure, None)
                lifted_at = measure.at
            elif measure:
                measures.setdefault(measure.measure, measure)
    return Standing(tuple(sorted(labels)), measures, lifted_at)
