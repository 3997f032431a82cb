"""Where a backup's bytes go to, and come from."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from perdure_cli.backup.records import Reader
from perdure_contracts.problems import Code, Refusal

STANDARD = "-"


@contextlib.contextmanager
def writing(name: str) -> Iterator[BinaryIO]:
    """A file gets its name, and replaces any other of that name, only once it is whole."""
    if name == STANDARD:
        # Not sys.stdout's own buffer, which would be flushed again at exit if the pipe breaks.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    elif os.path.exists(name) and not os.path.isfile(name):
        with _naming(name, "write"), open(name, "wb") as stream:
            yield stream
    else:
        with _naming(name, "write"), _draft_of(Path(name).resolve()) as draft:
            yield draft


@contextlib.contextmanager
def reading(name: str) -> Iterator[Reader]:
    """What can be read twice is checked to its end first, before anything is touched."""
    with contextlib.ExitStack() as cleanup:
        if name == STANDARD:
            file, name = sys.stdin.buffer, "The input"
        else:
            with _naming(name, "read"):
                file = cleanup.enter_context(open(name, "rb"))
        if file.seekable():
            start = file.tell()
            for _ in Reader(file, name):
                pass
            file.seek(start)
        yield Reader(file, name)


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[BinaryIO]:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextlib.contextmanager
def _naming(name: str, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(Code.INVALID, f"Cannot {verb} {name}: {error.strerror or error}.") from None
