"""User, mount, IPC and network namespaces, and the mounts that make a private root."""

import os
import struct

from perdure_sandbox.syscalls import syscall

NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
ANY_NEW = 0x7E020000
"""Every flag of clone(2) that makes a namespace."""

STAND_IN_ID = 1000
"""What uid or gid 0 is called inside. It is still the same owner to the host's files."""

_NOSUID, _NODEV, _BIND, _RECURSIVE, _PRIVATE = 0x2, 0x4, 0x1000, 0x4000, 0x40000
_AT_CWD, _AT_RECURSIVE = -100, 0x8000
_READ_ONLY = 0x1
_DETACH = 0x2
_CLONE_TREE, _FROM_DESCRIPTOR = 0x1, 0x4


def enter(*, network: bool) -> None:
    """Move this process, which must have one thread, into namespaces of its own.

    With `network` it keeps the host's. It holds every capability inside until it drops them.
    """
    uid, gid = os.geteuid(), os.getegid()
    syscall("unshare", NEW_USER | NEW_MOUNTS | NEW_IPC | (0 if network else NEW_NETWORK))
    _map_ids(f"{uid or STAND_IN_ID} {uid} 1", f"{gid or STAND_IN_ID} {gid} 1")
    syscall("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)


def enter_as_oneself() -> None:
    """Get mounts of one's own, and keep one's ids. Root needs no user namespace for that."""
    uid, gid = os.geteuid(), os.getegid()
    syscall("unshare", NEW_MOUNTS | (NEW_USER if uid else 0))
    if uid:
        _map_ids(f"{uid} {uid} 1", f"{gid} {gid} 1")
    syscall("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)


def _map_ids(users: str, groups: str) -> None:
    for name, text in {"setgroups": "deny", "uid_map": users, "gid_map": groups}.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as setting:
            setting.write(text.encode())


def copy_mounts(folder: str) -> int:
    """A descriptor of the folder as it is now, which later mounts neither cover nor change."""
    return syscall("open_tree", _AT_CWD, folder, _CLONE_TREE | _AT_RECURSIVE | os.O_CLOEXEC)


def attach(copy: int, target: str) -> None:
    """Mount what `copy_mounts` gave."""
    syscall("move_mount", copy, "", _AT_CWD, target, _FROM_DESCRIPTOR)


def bind(source: str, target: str) -> None:
    """Show `source`, with the mounts under it, at `target`, which exists and is of its kind."""
    syscall("mount", source, target, None, _BIND | _RECURSIVE, None)


def mount_empty(target: str) -> None:
    """Cover the folder with an empty one, held in memory."""
    syscall("mount", "tmpfs", target, "tmpfs", _NOSUID | _NODEV, "mode=755")


def make_read_only(mount: str, *, recursive: bool = True) -> None:
    """Forbid changes to the mount and to those under it. A device there can still be written."""
    attributes = struct.pack("=QQQQ", _READ_ONLY, 0, 0, 0)
    flags = _AT_RECURSIVE if recursive else 0
    syscall("mount_setattr", _AT_CWD, mount, flags, attributes, len(attributes))


def pivot(mount: str) -> None:
    """Make the mount this process's root, and let go of the host's."""
    os.chdir(mount)
    # This stacks the old root on the new one, so no folder is needed to hold it.
    syscall("pivot_root", ".", ".")
    syscall("umount2", ".", _DETACH)
    os.chdir("/")
