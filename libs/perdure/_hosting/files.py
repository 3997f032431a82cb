"""An agent's files, as its own code meets them."""

import contextlib
import fcntl
import os
import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path

from perdure._context import running
from perdure._hosting import trees
from perdure._hosting.agents import HostedAgent
from perdure.errors import ReadOnlyViolation, UnrecordedEffect
from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.entries import Denial
from perdure_contracts.files import Change
from perdure_contracts.payloads import storable
from perdure_replay.loop import running_loop
from perdure_sandbox.worker import Confined

_CHANGING = ("write", "delete")
_TOP = Path("/")


class _NoFilesHere(BaseException):
    """Unwinds an agent that reached for its files in a shared worker. Its turn is thrown away."""


def portable(text: str, root: Path | None) -> str:
    return text if root is None or root == _TOP else text.replace(f"{root}/", "/")


class AgentFiles:
    def __init__(self, confined: Confined, *, present: bool) -> None:
        self.missed = False
        """Set when the agent needed its files, and this worker has none."""
        self.confined = confined
        self._root = confined.root if present else None
        self.modified: dict[str, Instant] = {}
        self._lent_to: str | None = None
        self._originals: list[Change] | None = None

    @property
    def root(self) -> Path:
        return self._require()

    def portable(self, text: str) -> str:
        return portable(text, self._root)

    def touching(self, verb: str, path: str) -> None:
        self._require()
        if verb not in _CHANGING:
            return
        if self._lent_to:
            raise UnrecordedEffect(
                f'The agent may not change {path} while the tool "{self._lent_to}" works on its '
                "files. Await the tool first."
            )
        if self._originals is None:
            self._stamp(path, gone=verb == "delete")
        else:
            self._originals.append(trees.as_it_is(self.root, path))

    @contextlib.contextmanager
    def undoing(self) -> Iterator[None]:
        originals: list[Change] = []
        self._originals = originals
        try:
            yield
        finally:
            self._originals = None
            if originals:
                with self.confined.unwatched():
                    trees.apply(self.root, reversed(originals))

    def apply(self, changes: str) -> None:
        parsed = trees.CHANGES.validate_json(changes)
        with self.confined.unwatched():
            trees.apply(self.root, parsed)
        for change in parsed:
            self._stamp(change.path, gone=change.kind == "deleted")

    def lend(self, tool: str) -> None:
        self._require()
        if any(map(self._is_own, _open_for_writing())):
            raise UnrecordedEffect(
                f'The tool "{tool}" works on the agent\'s files, and the agent has one open for '
                "writing. Close it before the call."
            )
        self._lent_to = tool

    def take_back(self) -> None:
        self._lent_to = None

    def _is_own(self, _: os.stat_result) -> bool:
        return True  # A worker can write to no other file.

    def _require(self) -> Path:
        if self._root is None:
            self.missed = True
            raise _NoFilesHere
        return self._root

    def _stamp(self, path: str, *, gone: bool) -> None:
        if loop := running_loop():
            self.modified[path] = self.modified[posixpath.dirname(path)] = loop.clock
            if gone:
                del self.modified[path]


class CardWatcher:
    """Hears from the interpreter layer, on behalf of whichever agent or tool is running."""

    def touching(self, verb: str, path: str) -> None:
        agent = running.get()
        if not isinstance(agent, HostedAgent) or not isinstance(agent.files, AgentFiles):
            return
        if agent.aside and not agent.constructing and verb in _CHANGING:
            raise ReadOnlyViolation(f"{agent.aside} may not {verb} {path}. Use an ordinary method.")
        agent.files.touching(verb, path)

    def denied(self, verb: str, resource: str, reason: str) -> None:
        if place := running.get():
            resource, reason = (storable(text, limits.NOTE_CHARS) for text in (resource, reason))
            place.note(Denial(verb=verb, resource=resource, reason=reason))


def _open_for_writing() -> Iterator[os.stat_result]:
    for descriptor in range(3, limits.WORKER_OPEN_FILES):
        try:
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        except OSError:
            continue
        if flags & os.O_ACCMODE != os.O_RDONLY and stat.S_ISREG(
            (status := os.fstat(descriptor)).st_mode
        ):
            yield status
