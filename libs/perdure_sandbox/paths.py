"""Paths as the kernel would follow them. The jail imports this, so it makes do without pathlib."""

import errno
import os
from _collections_abc import Iterator

_LINKS = 40  # Linux follows no more.


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. Both are absolute and normal."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def upwards(path: str) -> Iterator[str]:
    """The path, and then each folder above it but the root."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def resolve(
    folder: str,
    path: str,
    *,
    follow: bool = True,
    process: str = "self",
    links: list[str] | None = None,
) -> str:
    """Where `path` leads from the real `folder`, whether or not anything is there.

    Without `follow`, a link at the end is itself the answer. `process` is whom /proc/self means,
    and `links` gathers the links on the way.
    """
    real = "" if path.startswith("/") else folder.rstrip("/")
    names = [name for name in reversed(path.split("/")) if name not in ("", ".")]
    followed, exists = 0, True
    while names:
        if (name := names.pop()) == "..":
            real, exists = real.rpartition("/")[0], True
            continue
        if real == "/proc" and name in ("self", "thread-self"):
            name = process
        above, real = real, f"{real}/{name}"
        if not exists or not (names or follow) or followed == _LINKS:
            continue
        try:
            target = os.readlink(real)
        except OSError as error:
            exists = error.errno == errno.EINVAL
            continue
        followed += 1
        if links is not None:
            links.append(real)
        real = "" if target.startswith("/") else above
        names += [name for name in reversed(target.split("/")) if name not in ("", ".")]
    return real or "/"


def read_file(path: str, most: int) -> bytes:
    """The start of a file. Empty if there is none to read, and a pipe is not waited for."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except (OSError, ValueError):
        return b""
    try:
        return os.read(fd, most)
    except OSError:
        return b""
    finally:
        os.close(fd)
