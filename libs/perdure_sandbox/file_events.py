"""What each of Python's audit events is about to do to files, in a card's verbs."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

PathArgument = str | bytes | os.PathLike[str] | os.PathLike[bytes] | int

_O_PATH = getattr(os, "O_PATH", 0)
_ACCESS_MODE = 0x3


class Use(NamedTuple):
    verb: str
    path: PathArgument
    dir_fd: int | None = None
    follow: bool = True
    """Whether a link at the end of the path is followed."""
    like: "Use | None" = None
    """For a move: what is under that path counts as being under this one."""


def opening(path: PathArgument, mode: str | None, flags: int, dir_fd: int | None) -> Iterator[Use]:
    if isinstance(path, int):
        return  # It only wraps a descriptor, which was judged when it was opened.
    # C code that calls fopen reports a mode and no flags.
    mode = mode or ""
    changes = flags & (_ACCESS_MODE | os.O_CREAT | os.O_TRUNC) or not set(mode).isdisjoint("wax+")
    reads = "r" in mode or "+" in mode if mode else flags & _ACCESS_MODE != os.O_WRONLY
    exclusive = flags & os.O_CREAT and flags & os.O_EXCL
    follow = not (exclusive or flags & os.O_NOFOLLOW)
    if flags & _O_PATH:
        yield Use("stat", path, dir_fd, follow)
        return
    if changes:
        yield Use("write", path, dir_fd, follow)
    if reads:
        yield Use("read", path, dir_fd, follow)


def _renaming(source: Any, target: Any, source_fd: Any = None, target_fd: Any = None) -> list[Use]:
    moved = Use("delete", source, source_fd, follow=False)
    return [moved._replace(like=moved), Use("write", target, target_fd, follow=False, like=moved)]


def _connecting(database: Any) -> list[Use]:
    """SQLite opens its files in C, so this is all that is heard of them."""
    name, mode = os.fsdecode(database), "rwc"
    if name.startswith("file:"):
        uri = urlsplit(name)
        name, mode = unquote(uri.path), parse_qs(uri.query).get("mode", [mode])[-1]
    if name in ("", ":memory:") or mode == "memory":
        return []
    return [Use(verb, name) for verb in (("read",) if mode == "ro" else ("write", "read"))]


def _listing(path: Any) -> list[Use]:
    return [Use("list", "." if path is None else path)]


# The arguments are those in the "Audit events table" of Python's manual. What shutil, pathlib,
# glob and tempfile do arrives as these events too.
FILE_EVENTS: dict[str, Callable[..., Iterable[Use]]] = {
    "os.listdir": _listing,
    "os.scandir": _listing,
    "os.chdir": lambda path: [Use("stat", path)],
    "os.getxattr": lambda path, name: [Use("stat", path)],
    "os.listxattr": lambda path: [Use("stat", "." if path is None else path)],
    "os.mkdir": lambda path, mode, fd: [Use("write", path, fd, follow=False)],
    "os.symlink": lambda target, path, fd: [Use("write", path, fd, follow=False)],
    "os.truncate": lambda path, length: [Use("write", path)],
    "os.chown": lambda path, uid, gid, fd: [Use("write", path, fd)],
    "os.chflags": lambda path, flags: [Use("write", path)],
    "os.utime": lambda path, times, ns, fd: [Use("write", path, fd)],
    "os.setxattr": lambda path, name, value, flags: [Use("write", path)],
    "os.removexattr": lambda path, name: [Use("write", path)],
    "os.remove": lambda path, fd: [Use("delete", path, fd, follow=False)],
    "os.rmdir": lambda path, fd: [Use("delete", path, fd, follow=False)],
    "os.rename": _renaming,
    # When its rename is refused it makes a copy, and would only then fail to delete the original.
    "shutil.move": lambda source, target: _renaming(source, target)[:1],
    "sqlite3.connect": _connecting,
}
