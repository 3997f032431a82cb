"""The file that an export goes to. An earlier one may be evidence, so none is overwritten."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from perdure_contracts.problems import Code, Refusal


def refuse_if_taken(file: Path) -> None:
    """A pipe or a device holds nothing that could be lost."""
    if file.is_file():
        detail = f"{file} is already there. Name another file, or remove that one first."
        raise Refusal(Code.CONFLICT, detail)


@contextlib.contextmanager
def creating(file: Path) -> Iterator[BinaryIO]:
    """A file gets its name only once it is whole."""
    if str(file) == "-":
        yield sys.stdout.buffer
        return
    refuse_if_taken(file)
    draft = file if file.exists() else file.with_name(f".{file.name}.part")
    try:
        with draft.open("wb") as written:
            yield written
        refuse_if_taken(file)  # A long export leaves time for one to appear.
        draft.replace(file)
    finally:
        if draft != file:
            draft.unlink(missing_ok=True)
