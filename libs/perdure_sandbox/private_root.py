"""The namespaces layer: the agent's folder becomes "/", and the runtime is mounted inside it.

All of the agent's files are then on one mount, so a rename between its top-level folders works, or
is denied, just as it is without this layer. The price is some scaffolding in that folder:

    /.perdure/host/usr/lib ...    the runtime, read-only
    /.perdure/code, /.perdure/tmp
    /usr -> .perdure/host/usr     one link for each top-level name that the runtime needs
"""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from perdure_sandbox import namespaces
from perdure_sandbox.file_rules import Cover
from perdure_sandbox.paths import within
from perdure_sandbox.scaffolding import HOST, RESERVED, is_scaffolding
from perdure_sandbox.view import View

_CODE, _TEMP, _FILES, _BACKSTAGE = (
    f"/{RESERVED}/{name}" for name in ("code", "tmp", "files", "backstage")
)
# Nothing is mounted there, but a library that looks is not asking for one of the agent's files.
_ABSENT = frozenset({"proc", "sys"})


def enter(
    outside: View,
    scratch: str,
    *,
    claimed: Collection[str],
    covers: Mapping[str, Cover],
    network: bool,
) -> View:
    """Move into a private root. `claimed` are the top-level names that the card gives the agent."""
    runtime = outside.runtime
    names = _ABSENT.union(path.split("/")[1] for path in (*runtime.trees, *runtime.links))
    # An agent may have an /etc of its own, or Python may be installed under /workspace.
    clash = any(name in claimed or _is_taken(outside.root, name) for name in names)
    top = _new_folder(f"{scratch}/top") if clash else outside.root
    _scaffold(top, names)

    stage = _new_folder(f"{scratch}/stage")
    namespaces.enter(network=network)
    namespaces.bind(top, stage)
    namespaces.mount_empty(f"{stage}/{RESERVED}")
    _mount_runtime(outside, stage + HOST)
    _bind(outside.code, stage + _CODE)
    writable = {_TEMP: outside.temp, _FILES: outside.root if clash else None}
    for target in (*writable, _BACKSTAGE):
        os.mkdir(stage + target)
    namespaces.make_read_only(f"{stage}/{RESERVED}")
    for target, source in writable.items():
        if source:
            namespaces.bind(source, stage + target)
    if covers:
        _cover(outside.root, stage + _FILES if clash else stage, covers, stage + _BACKSTAGE)
    namespaces.pivot(stage)
    _reopen_null_streams()

    inside = replace(outside, code=_CODE, temp=outside.temp and _TEMP, host=HOST)
    if clash:
        return replace(inside, root=_FILES)
    return replace(inside, root="/", reserved=names | {RESERVED})


def _is_taken(root: str, name: str) -> bool:
    return os.path.lexists(f"{root}/{name}") and not is_scaffolding(root, name)


def _scaffold(top: str, names: Collection[str]) -> None:
    with suppress(FileExistsError):
        os.mkdir(f"{top}/{RESERVED}")
    if os.path.islink(f"{top}/{RESERVED}"):
        raise NotADirectoryError(f"{top}/{RESERVED} is a link, and nothing is mounted through one.")
    for name in names:
        with suppress(FileExistsError):
            os.symlink(f"{HOST[1:]}/{name}", f"{top}/{name}")


def _mount_runtime(outside: View, host: str) -> None:
    for path, shown in outside.runtime.layout(outside.hidden).items():
        if shown:
            _bind(path, host + path)
        elif os.path.isdir(path):
            namespaces.mount_empty(host + path)
    for path, target in outside.runtime.links.items():
        if not os.path.lexists(host + path):
            os.makedirs(os.path.dirname(host + path), exist_ok=True)
            os.symlink(target, host + path)


def _cover(files: str, root: str, covers: Mapping[str, Cover], backstage: str) -> None:
    namespaces.mount_empty(backstage)
    blank_file, blank_folder, twin = (f"{backstage}/{name}" for name in ("file", "folder", "twin"))
    os.mknod(blank_file, 0)
    os.mkdir(blank_folder, 0)
    _bind(files, twin)
    blanked: list[str] = []
    for path, cover in sorted(covers.items()):
        if any(within(path, folder) for folder in blanked):
            continue
        if cover is Cover.PIN:
            # A mount point cannot be removed or renamed through any mount. Making it one in a twin
            # leaves the agent's own view whole, so that renames into a pinned folder still work.
            namespaces.bind(files + path, twin + path)
            continue
        source = root + path
        if cover is Cover.BLANK:
            source = blank_folder if os.path.isdir(source) else blank_file
            blanked.append(path)
        namespaces.bind(source, root + path)
        namespaces.make_read_only(root + path)
    namespaces.mount_empty(backstage)
    namespaces.make_read_only(backstage)


def _reopen_null_streams() -> None:
    """A stream opened outside is on the host's writable mount, where fchmod would reach it."""
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        with suppress(OSError):  # It may be closed.
            if os.path.sameopenfile(stream, null):
                os.dup2(null, stream)
    os.close(null)


def _bind(source: str, target: str) -> None:
    if os.path.isdir(source):
        _new_folder(target)
    else:
        if not os.path.isdir(folder := os.path.dirname(target)):
            os.makedirs(folder)
        os.mknod(target)
    namespaces.bind(source, target)


def _new_folder(path: str) -> str:
    os.makedirs(path, exist_ok=True)
    return path
