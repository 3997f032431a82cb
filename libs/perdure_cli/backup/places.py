"""Where a backup's bytes go to, and come from.

Files are unbuffered: closing a buffered one would wait for a thread that a pipe has stalled.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import BinaryIO, TypeVar

from perdure_cli.backup.records import Reader
from perdure_contracts.problems import Code, Refusal

T = TypeVar("T")

STANDARD = "-"


def off_loop(function: Callable[..., T], *args: object) -> asyncio.Future[T]:
    """Read or write while the loop answers NATS. Ctrl-C would wait for a `to_thread`."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(*args))
        except Exception as error:  # noqa: BLE001 - raised where it is awaited
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


@contextlib.contextmanager
def writing(name: str) -> Iterator[BinaryIO]:
    """A file gets its name, and replaces any other of that name, only once it is whole."""
    if name == STANDARD:
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as stream:
            yield stream
    elif os.path.exists(name) and not os.path.isfile(name):
        with _naming(name, "write"), open(name, "wb", buffering=0) as stream:
            yield stream
    else:
        with _naming(name, "write"), _draft_of(Path(name).resolve()) as draft:
            yield draft


@contextlib.contextmanager
def reading(name: str) -> Iterator[Reader]:
    """What can be read twice is checked to its end first, before anything is touched."""
    with contextlib.ExitStack() as cleanup:
        source, name = (os.dup(0), "The input") if name == STANDARD else (name, name)
        with _naming(name, "read"):
            file = cleanup.enter_context(open(source, "rb", buffering=0))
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
        with open(descriptor, "wb", buffering=0) as file:
            yield file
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
