"""A lock on a file, which the system lifts however its holder ends."""

import contextlib
import sys
from collections.abc import Iterator

from perdure_guard.home import open_private

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def trying(path: str) -> Iterator[bool]:
    """Whether the lock was free, and is now ours."""
    with open(path, "ab", opener=open_private) as file:
        yield take(file.fileno())


def take(descriptor: int) -> bool:
    """The same for a file that is open. Closing it lifts the lock."""
    try:
        _take(descriptor)
    except (BlockingIOError, PermissionError):
        return False
    return True
