"""The system calls that wait for the watcher, and how it reads and answers one."""

import ctypes
import errno
import fcntl
import os
import select
import struct

from perdure_sandbox import seccomp
from perdure_sandbox.jail.places import MAKE_FOLDER, MOVE, READ, REMOVE, WRITE
from perdure_sandbox.paths import resolve
from perdure_sandbox.seccomp import ASK, any_bit, none_of, one_of, refuse
from perdure_sandbox.syscalls import architecture, syscall

# For each path of a call: the act, and the positions of its folder's descriptor and of the path.
_PATHS: dict[str, tuple[tuple[str, int | None, int], ...]] = {
    "open": ((WRITE, None, 0),),
    "openat": ((WRITE, 0, 1),),
    "creat": ((WRITE, None, 0),),
    "truncate": ((WRITE, None, 0),),
    "chmod": ((WRITE, None, 0),),
    "fchmodat": ((WRITE, 0, 1),),
    "mkdir": ((MAKE_FOLDER, None, 0),),
    "mkdirat": ((MAKE_FOLDER, 0, 1),),
    "rmdir": ((REMOVE, None, 0),),
    "unlink": ((REMOVE, None, 0),),
    "unlinkat": ((REMOVE, 0, 1),),
    "mknod": ((MOVE, None, 0),),
    "mknodat": ((MOVE, 0, 1),),
    "symlink": ((MOVE, None, 1),),
    "symlinkat": ((MOVE, 1, 2),),
    "link": ((WRITE, None, 0), (MOVE, None, 1)),
    "linkat": ((WRITE, 0, 1), (MOVE, 2, 3)),
    "rename": ((MOVE, None, 0), (MOVE, None, 1)),
    "renameat": ((MOVE, 0, 1), (MOVE, 2, 3)),
    "renameat2": ((MOVE, 0, 1), (MOVE, 2, 3)),
}
_FLAGS_AT = {"open": 1, "openat": 2}
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_AT_CWD = -100

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SAME_CPU = 1
_NOTICE = struct.Struct("=QI4xi12x6Q")
_PAGE = _PATH_MAX = 4096
_buffer = ctypes.create_string_buffer(_PATH_MAX)
_INTO_BUFFER = struct.pack("PN", ctypes.addressof(_buffer), _PATH_MAX)

BYPASSES = [
    # These would act on files out of the watcher's sight. Programs fall back on the plain calls.
    *refuse("io_uring_setup openat2", error=errno.ENOSYS),
    # Typing into the terminal would run a command in the shell that is outside.
    *refuse("ioctl", one_of(1, _TIOCSTI, _TIOCLINUX)),
]


def rules(*, reads: bool) -> list[seccomp.Rule]:
    """Without `reads`, opening a file to read it costs nothing."""
    return [
        *(
            seccomp.Rule(call, ASK, () if reads else (any_bit(at, _CHANGING),))
            for call, at in _FLAGS_AT.items()
        ),
        *(seccomp.Rule(call, ASK) for call in (*_PATHS, "connect") if call not in _FLAGS_AT),
        seccomp.Rule("exit_group", ASK, (none_of(0, 0),)),
    ]


class Trap:
    """One call that is waiting."""

    __slots__ = ("args", "call", "number", "pid")

    def __init__(self, number: int, pid: int, call: str, args: list[int]) -> None:
        self.number = number
        self.pid = pid
        self.call = call
        self.args = args

    def acts(self) -> list[tuple[str, str]]:
        """What it would do, to which real paths."""
        flags = self.args[_FLAGS_AT[self.call]] if self.call in _FLAGS_AT else _CHANGING
        acts = []
        for act, folder_at, path_at in _PATHS[self.call]:
            path = os.fsdecode(self.memory(self.args[path_at]).partition(b"\0")[0])
            folder = _AT_CWD if folder_at is None else ctypes.c_int(self.args[folder_at]).value
            real = self.resolve(path, folder, follow=act == WRITE)
            acts.append((act if flags & _CHANGING else READ, real))
        return acts

    def last_argument(self) -> int:
        """The one after the path: a mode, for the calls that take one."""
        return self.args[_PATHS[self.call][0][2] + 1]

    def resolve(self, path: str, folder: int = _AT_CWD, *, follow: bool = True) -> str:
        start = "root" if path[:1] == "/" else "cwd" if folder == _AT_CWD else f"fd/{folder}"
        base = os.readlink(f"/proc/{self.pid}/{start}")
        return resolve(base, path.lstrip("/"), follow=follow, process=str(self.pid))

    def memory(self, address: int) -> bytes:
        try:
            return _copy_from(self.pid, address)
        except PermissionError:
            return _read_from(self.pid, address)  # A sandbox around the jail may refuse that call.


def can_look() -> bool:
    """Whether a watcher could read a call at all. In another sandbox it may not."""
    try:
        Trap(0, os.getpid(), "", []).memory(ctypes.addressof(_buffer))
        return os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def can_look_into_all() -> bool:
    """/proc shuts out even the watcher from a program that guards its memory, as gpg does."""
    try:
        _copy_from(os.getpid(), ctypes.addressof(_buffer))
    except OSError:
        return False
    return True


def _copy_from(pid: int, address: int) -> bytes:
    # In two parts, since the page after a string may not be there.
    first = _PAGE - address % _PAGE
    parts = struct.pack("PNPN", address, first, (address + first) % 2**64, _PATH_MAX - first)
    size = syscall("process_vm_readv", pid, _INTO_BUFFER, 1, parts, 2, 0)
    return ctypes.string_at(_buffer, size)


def _read_from(pid: int, address: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, _PATH_MAX, address % 2**63)
    finally:
        os.close(memory)


class Listener:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._names = {number: name for name, number in architecture().calls.items()}
        try:
            fcntl.ioctl(fd, _SET_FLAGS, _SAME_CPU)
        except OSError:
            return  # Before Linux 6.6. Each answer is then a little slower.

    def is_needed(self) -> bool:
        """Whether any process is still under the filter."""
        waiting = select.poll()
        waiting.register(self.fd, select.POLLHUP)
        return not waiting.poll(0)

    def receive(self) -> Trap | None:
        """None if the caller was interrupted or killed meanwhile."""
        notice = bytearray(_NOTICE.size)
        try:
            fcntl.ioctl(self.fd, _RECEIVE, notice)
        except (FileNotFoundError, InterruptedError):
            return None
        number, pid, call, *args = _NOTICE.unpack(notice)
        return Trap(number, pid, self._names[call], args)

    def answer(self, trap: Trap, error: int | None) -> None:
        """None lets the call go on. With 0 it succeeds, and the kernel does nothing."""
        flags = _CONTINUE if error is None else 0
        try:
            fcntl.ioctl(self.fd, _SEND, struct.pack("=QqiI", trap.number, 0, -(error or 0), flags))
        except FileNotFoundError:
            return
