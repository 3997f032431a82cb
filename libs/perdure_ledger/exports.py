"""The export file: JSON Lines, a header with a checkpoint and then the entries that it covers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from perdure_contracts import limits, saved
from perdure_contracts.ledger import ExportHeader
from perdure_ledger.canonical import canonical, parse
from perdure_ledger.checkpoints import Checkpoint, read_checkpoint
from perdure_ledger.entries import read


def header_line(checkpoint: str) -> bytes:
    """Follow it with `Sealed.line` of each entry below the checkpoint's size. End each with LF."""
    return canonical(ExportHeader(checkpoint=checkpoint).model_dump())


def read_header(line: str) -> Checkpoint:
    """The checkpoint in an export's first line. Raises ValueError."""
    line = line.removeprefix("\ufeff")
    if not line:
        raise ValueError("it is empty")
    try:
        fields = parse(line)
    except ValueError:
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != "perdure-record":
        raise ValueError(
            "its first line is not the header that `perdure record export` writes. "
            "Only the whole record, as JSON Lines, can be verified"
        )
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise ValueError(f"its format is version {version}. Verify it with a newer perdure")
    return read_checkpoint(read(ExportHeader, line).checkpoint)


def open_text(path: Path) -> TextIO:
    return saved.open_text(path.open("rb"))


def lines_of(file: TextIO) -> Iterator[str]:
    return saved.lines_of(file, limits.RECORD_LINE_CHARS)
