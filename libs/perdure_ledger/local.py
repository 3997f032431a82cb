"""A log in a folder: a guard's own record, and its spool once the machine is enrolled.

The folder holds segments of entry lines, each named for its first index. Beside each but the
first is the log's state before it, so opening reads one segment however long the log is.
"""

import itertools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

from perdure_contracts import limits
from perdure_contracts.ledger import Rotate, SavedLog, SignedEntry
from perdure_contracts.problems import Code, Refusal
from perdure_ledger import sequencing
from perdure_ledger.entries import read_entry
from perdure_ledger.exports import header_line
from perdure_ledger.key_files import write_once
from perdure_ledger.sequencing import Batch, Draft
from perdure_ledger.signing import Signer
from perdure_ledger.state import LogState, Unfit


class LocalLog:
    """The one writer of a folder. Its methods block, and may be called from any thread."""

    def __init__(
        self, folder: Path, signer: Signer, first_body: dict[str, Any], origin: str | None = None
    ) -> None:
        """Open the log, or begin one, named `origin`, whose first entry has `first_body`."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self._signer = folder, signer
        self._turn = threading.Lock()
        self._claim = _claim(folder)
        try:
            if not _starts(folder):
                [first] = sequencing.begin(signer, first_body, origin).sealed
                write_once(_segment(folder, 0), first.line + b"\n")
            self.state, self._path, self._length = _recover(folder)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._claim.close()

    def append(self, bodies: Sequence[dict[str, Any]]) -> range:
        """The entries are on the disk when this returns their indexes. If it raises, none is."""
        with self._turn:
            return self._store(sequencing.extend(self.state, self._signer, [*map(Draft, bodies)]))

    def rotate(self, successor: Signer, body: dict[str, Any]) -> None:
        """Store the new key first. After a crash, `state.key` says which of the two is in force."""
        with self._turn:
            draft = Draft(body, Rotate(key=successor.public_key))
            self._store(sequencing.extend(self.state, self._signer, [draft]))
            self._signer = successor

    def read(self, start: int = 0) -> Iterator[SignedEntry]:
        return map(read_entry, _lines(self.folder, start, self.state.size))

    def trim(self, before: int) -> None:
        """Delete the segments that lie wholly before this index. No export is possible after."""
        with self._turn:
            for start, following in itertools.pairwise(_starts(self.folder)):
                if following <= before:
                    _segment(self.folder, start).unlink()
                    _segment(self.folder, start).with_suffix(".state").unlink(missing_ok=True)

    def _store(self, batch: Batch) -> range:
        if self._claim.closed:
            raise ValueError(f"the log in {self.folder} is closed")
        data = b"".join(sealed.line + b"\n" for sealed in batch.sealed)
        # Whatever lies past the last whole batch was left by a crash or a full disk.
        os.truncate(self._path, self._length)
        if self._length >= limits.RECORD_SEGMENT_BYTES:
            self._next_segment()
        try:
            with self._path.open("ab") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(self._path, self._length)
            raise
        self.state, self._length = batch.state, self._length + len(data)
        return range(self.state.size - len(batch.sealed), self.state.size)

    def _next_segment(self) -> None:
        path = _segment(self.folder, self.state.size)
        write_once(path.with_suffix(".state"), self.state.saved().model_dump_json().encode())
        write_once(path, b"")
        self._path, self._length = path, 0


def newest(folder: Path, count: int) -> Iterator[SignedEntry]:
    """The last entries that the folder still has, the oldest first. Any process may ask."""
    size = _recover(folder)[0].size
    return map(read_entry, _lines(folder, max(size - count, _starts(folder)[0]), size))


def export(folder: Path, signer: Signer) -> Iterator[bytes]:
    """The lines of an export, each with its line end. Any process that has the key may do this."""
    state, path, _ = _recover(folder)
    with path.open("rb") as file:
        os.fsync(file.fileno())  # No checkpoint may cover what a power cut could still take back.
    lines = _lines(folder, 0, state.size)
    return itertools.chain([header_line(sequencing.checkpoint(state, signer)) + b"\n"], lines)


def _claim(folder: Path) -> BinaryIO:
    file = (folder / "lock").open("ab")
    if sys.platform == "win32":
        return file  # There, the caller must see to it that it is the only writer.
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        detail = f"Another process is writing the record in {folder}. Stop it first."
        raise Refusal(Code.CONFLICT, detail) from None
    return file


def _segment(folder: Path, start: int) -> Path:
    return folder / f"{start:016}.jsonl"


def _starts(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("[0-9]" * 16 + ".jsonl"))


def _lines(folder: Path, start: int, stop: int) -> Iterator[bytes]:
    starts = _starts(folder)
    if start < starts[0]:
        raise Refusal(
            Code.NOT_FOUND,
            f"The entries before {starts[0]} are no longer in {folder}. "
            "If this machine is enrolled, they are in the cluster's record.",
        )

    def read() -> Iterator[bytes]:
        for first, following in itertools.pairwise([*starts, stop]):
            if following > start and first < stop:
                with _segment(folder, first).open("rb") as file:
                    yield from itertools.islice(file, max(start - first, 0), stop - first)

    return read()


def _recover(folder: Path) -> tuple[LogState, Path, int]:
    """The state after the last whole run, its segment, and where in that the run ends."""
    if not (starts := _starts(folder)):
        raise Refusal(Code.NOT_FOUND, f"There is no record in {folder}.")
    path, length = _segment(folder, starts[-1]), 0
    state, run, run_bytes = None, [], 0
    try:
        if starts[-1]:
            saved = SavedLog.model_validate_json(path.with_suffix(".state").read_bytes())
            state = LogState.resume(saved)
        with path.open("rb") as file:
            # A crash can leave a line without its end, and before it a run without its last entry.
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                run.append(read_entry(line))
                run_bytes += len(line)
                if not run[-1].next:
                    state = state or LogState.before(run[0])
                    for entry in run:
                        state.admit(entry)
                    run, run_bytes, length = [], 0, length + run_bytes
        if state is None:
            raise ValueError("it has no first entry")
    except (ValueError, Unfit, FileNotFoundError) as error:
        reason = error.reason if isinstance(error, Unfit) else error
        raise Refusal(
            Code.INVALID,
            f"{path} is damaged after byte {length:,}: {reason}. Nothing was changed. "
            f"Move {folder} aside, to keep it as evidence, and a new record begins.",
        ) from None
    return state, path, length
