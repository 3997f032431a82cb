"""A folder of an agent's files, read as changes and written from them."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from pydantic import TypeAdapter

from perdure_contracts import limits
from perdure_contracts.files import Change, Node, NodeKind
from perdure_contracts.payloads import exceeds
from perdure_gate.cards import Request, Wallet

CHANGES = TypeAdapter(list[Change])

_KINDS: dict[int, NodeKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}

Fingerprints = dict[str, tuple[str, bool, bytes]]


class UnfitFiles(Exception):
    """The files cannot be kept in a log."""


class Tree:
    """A folder that untrusted code has written to, so no link in it is ever followed."""

    def __init__(self, root: Path, skip: Callable[[Path, str], bool]) -> None:
        """`skip` says which names, directly in `root`, are not the agent's."""
        self.root = root
        self._skip = skip

    def nodes(self) -> list[Node]:
        return sorted((node for node, _, _ in self._walk()), key=lambda node: node.path)

    def read(self, path: str) -> Change | None:
        return next((_read(*found) for found in self._walk() if found[0].path == path), None)

    def fingerprints(self) -> Fingerprints:
        return {found[0].path: _fingerprint(_read(*found)) for found in self._walk()}

    def copy_to(self, folder: Path) -> Fingerprints:
        fingerprints = {}
        for found in self._walk():
            change = _read(*found)
            apply(folder, [change])
            fingerprints[change.path] = _fingerprint(change)
        return fingerprints

    def changes_since(self, before: Fingerprints) -> list[Change]:
        gone, changed = dict(before), []
        for found in self._walk():
            change = _read(*found)
            if gone.pop(change.path, None) != _fingerprint(change):
                changed.append(change)
        return [Change(path=path, kind="deleted") for path in sorted(gone, reverse=True)] + changed

    def _walk(self) -> Iterator[tuple[Node, int, str]]:
        """Each node, parents first, with its folder's descriptor and its name there."""
        count = size = 0
        for top, folders, files, descriptor in os.fwalk(self.root, onerror=_reraise):
            parent = top[len(str(self.root)) :]
            for names in (folders, files):
                names[:] = sorted(n for n in names if parent or not self._skip(self.root, n))
            for name in folders + files:
                path = f"{parent}/{name}"
                status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                kind = _KINDS.get(stat.S_IFMT(status.st_mode))
                if kind is None:
                    continue
                count, size = count + 1, size + (length := status.st_size * (kind == "file"))
                _check(path, count, size)
                yield Node(path=path, kind=kind, size=length), descriptor, name


def apply(root: Path, changes: Iterable[Change]) -> None:
    for change in changes:
        path = root / change.path.lstrip("/")
        if os.path.lexists(path) and not _can_be_kept(path.lstat().st_mode, change):
            shutil.rmtree(path) if stat.S_ISDIR(path.lstat().st_mode) else path.unlink()
        if change.kind == "folder":
            path.mkdir(parents=True, exist_ok=True)
        elif change.kind == "link":
            path.symlink_to(os.fsdecode(change.content))
        elif change.kind == "file":
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = 0o755 if change.executable else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                file.write(change.content)


def check_changes(changes: Iterable[Change], wallet: Wallet) -> None:
    """Whatever layers confined a call, a change that the card forbids is not kept."""
    for change in changes:
        verb = "delete" if change.kind == "deleted" else "write"
        if not wallet.allows(Request("filesystem", verb, change.path)):
            raise UnfitFiles(f"The card does not let the call {verb} {change.path}.")


def encode(changes: list[Change]) -> str:
    text = CHANGES.dump_json(changes).decode()
    if exceeds(text, limits.VALUE_BYTES):
        size = limits.VALUE_BYTES * 3 // 4 // limits.MIB  # They are logged in base64.
        raise UnfitFiles(f"One call may write {size} MiB. Use several calls.")
    return text


def as_it_is(root: Path, path: str) -> Change:
    """The change that would make one path what it is now. For a folder's own code to use."""
    real = root / path.lstrip("/")
    if not os.path.lexists(real):
        return Change(path=path, kind="deleted")
    status = real.lstat()
    node = Node(path=path, kind=_KINDS[stat.S_IFMT(status.st_mode)], size=status.st_size)
    return _read(node, None, str(real))


def _can_be_kept(mode: int, change: Change) -> bool:
    """A file is rewritten in place if it can be: its card may allow that, and not deleting it."""
    if change.kind == "file":
        return stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR) == change.executable
    return change.kind == "folder" and stat.S_ISDIR(mode)


def _read(node: Node, folder: int | None, name: str) -> Change:
    if node.kind == "folder":
        return Change(path=node.path, kind="folder")
    if node.kind == "link":
        target = os.fsencode(os.readlink(name, dir_fd=folder))
        return Change(path=node.path, kind="link", content=target)
    try:
        descriptor = os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError as error:
        _reraise(error)
    with open(descriptor, "rb") as file:
        executable = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
        content = file.read(node.size) or b""
    return Change(path=node.path, kind="file", content=content, executable=executable)


def _fingerprint(change: Change) -> tuple[str, bool, bytes]:
    return change.kind, change.executable, hashlib.sha256(change.content).digest()


def _check(path: str, count: int, size: int) -> None:
    if count > limits.FILES_COUNT or size > limits.FILES_BYTES:
        raise UnfitFiles(
            f"An agent may keep {limits.FILES_COUNT} files and folders, of "
            f"{limits.FILES_BYTES // limits.MIB} MiB in all. Delete some, or keep them elsewhere."
        )
    if len(path) > limits.AGENT_PATH_CHARS:
        raise UnfitFiles(f"A path may have {limits.AGENT_PATH_CHARS} characters: {path[:80]}...")
    if not path.isascii() and path.encode(errors="ignore").decode() != path:
        raise UnfitFiles(f"The name {path!a} is not UTF-8. Rename the file.")


def _reraise(error: OSError) -> NoReturn:
    """What the files' owner did to them is its fault. The host's own troubles are not."""
    if error.errno in (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG):
        raise UnfitFiles(f"{error.filename!r} cannot be read: {error.strerror}.") from None
    raise error
