"""Files as people save them: read within a bound, in whichever form of Unicode they have.

JSON's way to tell UTF-8, -16 and -32 apart is YAML's too, and needs no byte-order mark.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from perdure_contracts.problems import Code, Refusal


def read_file(path: str | Path, limit: int) -> bytes:
    with open(path, "rb") as file:
        return read_stream(file, str(path), limit)


def read_stream(file: BinaryIO, name: str, limit: int) -> bytes:
    """It stops just past the limit, since a device or a pipe may have no end."""
    if len(data := file.read(limit + 1)) > limit:
        raise Refusal(Code.TOO_LARGE, f"{name} is too large: it may take {limit:,} bytes.")
    return data


def text_of(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        line = with_plain_breaks(before).count("\n") + 1
        fault = f"The byte 0x{error.object[error.start]:02X} is not {error.encoding.upper()}."
        raise Refusal(Code.INVALID, f"{name}:{line}: {fault} Save the file as UTF-8.") from None


def with_plain_breaks(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def open_text(file: BinaryIO) -> TextIO:
    """For what is too long to hold. Bad UTF-8 becomes lone surrogates, which spoil one line."""
    buffered = file if isinstance(file, io.BufferedReader) else io.BufferedReader(cast(Any, file))
    encoding = json.detect_encoding(buffered.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(buffered, encoding, errors)


def lines_of(file: TextIO, limit: int) -> Iterator[str]:
    """A line over the limit is cut just past it, so that memory stays bounded."""
    while line := file.readline(limit + 1):
        yield line
        while len(line) > limit and not line.endswith("\n"):
            line = file.readline(limit + 1)
