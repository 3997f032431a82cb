"""Landlock: a process lists the files and TCP ports that it may use, and loses all others."""

import os
import stat
import struct
from _collections_abc import Collection, Iterable

from perdure_sandbox.privileges import forbid_new_privileges
from perdure_sandbox.syscalls import syscall


class Access:
    """The bits of a kind of access."""

    EXECUTE = 1 << 0
    WRITE_FILE = 1 << 1
    READ_FILE = 1 << 2
    READ_DIR = 1 << 3
    REMOVE_DIR = 1 << 4
    REMOVE_FILE = 1 << 5
    MAKE_CHAR = 1 << 6
    MAKE_DIR = 1 << 7
    MAKE_REG = 1 << 8
    MAKE_SOCK = 1 << 9
    MAKE_FIFO = 1 << 10
    MAKE_BLOCK = 1 << 11
    MAKE_SYM = 1 << 12
    REFER = 1 << 13
    TRUNCATE = 1 << 14
    IOCTL_DEV = 1 << 15


READ = Access.READ_FILE | Access.EXECUTE
LIST = Access.READ_DIR
WRITE = Access.WRITE_FILE | Access.TRUNCATE | Access.MAKE_REG | Access.MAKE_DIR | Access.MAKE_SYM
DELETE = Access.REMOVE_FILE | Access.REMOVE_DIR

# The first version of the ABI that has each feature.
REFER_ABI, TRUNCATE_ABI, PORTS_ABI, IOCTL_ABI, SCOPES_ABI = 2, 3, 4, 5, 6

_ALL = (Access.IOCTL_DEV << 1) - 1
_SINCE = {Access.REFER: REFER_ABI, Access.TRUNCATE: TRUNCATE_ABI, Access.IOCTL_DEV: IOCTL_ABI}
_ON_FILES = READ | Access.WRITE_FILE | Access.TRUNCATE | Access.IOCTL_DEV
_ASK_VERSION = 1
_PATH_RULE, _PORT_RULE = 1, 2
_CONNECT_TCP = 1 << 1
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1 << 0, 1 << 1


class Rule:
    """Allows `access` to a file, or to all under a folder. It follows the inode, not the name."""

    def __init__(self, path: str, access: int) -> None:
        self.path = path
        self.access = access


def abi() -> int:
    """The version that this kernel speaks. Raises OSError where there is no Landlock."""
    return syscall("landlock_create_ruleset", None, 0, _ASK_VERSION)


def abi_or_zero() -> int:
    try:
        return abi()
    except OSError:
        return 0


def restrict(
    rules: Iterable[Rule],
    *,
    ports: Collection[int] | None = None,
    scoped: bool = False,
    sockets_scoped: bool = False,
    only: int = _ALL,
) -> None:
    """Confine this thread and all that it starts, as far as the ABI allows.

    `ports` are the TCP ports that it may connect to, and None is all of them. When `scoped`, its
    signals and abstract sockets reach only processes that are confined along with it.
    `sockets_scoped` leaves signals out of that. With `only`, all other access stays free.
    """
    version = abi()
    handled = only & ~sum(access for access, since in _SINCE.items() if version < since)
    network = _CONNECT_TCP if ports is not None and version >= PORTS_ABI else 0
    scopes = 0
    if version >= SCOPES_ABI and (scoped or sockets_scoped):
        scopes = _SCOPE_ABSTRACT_SOCKETS | (_SCOPE_SIGNALS if scoped else 0)
    # An older kernel accepts the longer structure, as long as the fields it lacks are zero.
    attributes = struct.pack("=QQQ", handled, network, scopes)
    ruleset = syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    try:
        for rule in rules:
            _allow_path(ruleset, rule.path, rule.access & handled)
        for port in ports if ports and network else ():
            syscall("landlock_add_rule", ruleset, _PORT_RULE, struct.pack("=QQ", network, port), 0)
        forbid_new_privileges()
        syscall("landlock_restrict_self", ruleset, 0)
    finally:
        os.close(ruleset)


def around(path: str, excluded: Collection[str]) -> list[str]:
    """The fewest paths that hold all of `path` but `excluded`, since a rule can only allow."""
    ways = set()
    for other in excluded:
        while (other := other.rpartition("/")[0]) and other not in ways:
            ways.add(other)
    if excluded:
        ways.add("/")

    def parts(path: str) -> list[str]:
        if path in excluded:
            return []
        if path not in ways or not os.path.isdir(path):
            return [path]
        try:
            with os.scandir(path) as entries:
                children = [entry.path for entry in entries if not entry.is_symlink()]
        except PermissionError:  # It may be entered but not listed, as /home on some hosts.
            children = [way for way in ways if way != path and os.path.dirname(way) == path]
        return [part for child in children for part in parts(child)]

    return parts(path)


def _allow_path(ruleset: int, path: str, access: int) -> None:
    try:
        # Not through a link: whoever made it would choose what the rule is about.
        fd = os.open(path, os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC)
    except (FileNotFoundError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            access &= _ON_FILES
        if access:
            syscall("landlock_add_rule", ruleset, _PATH_RULE, struct.pack("=Qi", access, fd), 0)
    finally:
        os.close(fd)
