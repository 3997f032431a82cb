"""The export file: JSON Lines, a header with a checkpoint and then the entries that it covers."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from perdure_contracts import limits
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
    """UTF-8, or UTF-16 as PowerShell redirects it. Bytes that are neither make a line invalid."""
    file = path.open("rb")
    if file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(file, "utf-16", errors="replace")
    return io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape")


def lines_of(file: TextIO) -> Iterator[str]:
    """A line over the limit is cut just past it, so that memory stays bounded."""
    most = limits.RECORD_LINE_CHARS + 1
    while line := file.readline(most):
        yield line
        while len(line) == most and not line.endswith("\n"):
            line = file.readline(most)
