"""Linux system calls by name. Importing this works anywhere; calling it elsewhere is an OSError."""

import ctypes
import errno
import os
import sys

from perdure_sandbox.syscall_numbers import ARCHITECTURES, Architecture

# Not the platform module, which takes a tenth of the time that the jail has.
if sys.platform == "win32":
    _SYSTEM, _MACHINE = "Windows", "any CPU"
else:
    _SYSTEM, _MACHINE = os.uname().sysname, os.uname().machine
if sys.platform == "linux":
    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.syscall.restype = ctypes.c_long


def architecture() -> Architecture:
    if _SYSTEM != "Linux" or _MACHINE not in ARCHITECTURES or sys.maxsize < 2**32:
        needed = "needs 64-bit Linux on x86 or ARM"
        raise OSError(errno.ENOSYS, f"{needed}, not {_SYSTEM} on {_MACHINE}")
    return ARCHITECTURES[_MACHINE]


def syscall(name: str, *args: int | str | bytes | None) -> int:
    """Make the call. A str is a path, and bytes are a structure that the kernel only reads."""
    number = architecture().calls[name]
    result: int = _libc.syscall(*map(_to_c, (number, *args)))
    if result < 0:
        code = ctypes.get_errno()
        paths = "".join(f" {arg}" for arg in args if isinstance(arg, str))
        raise OSError(code, f"{name}{paths}: {os.strerror(code)}")
    return result


def prctl(option: int, *args: int | bytes) -> int:
    # Several options insist that the arguments they do not use are zero.
    return syscall("prctl", option, *args, *[0] * (4 - len(args)))


def _to_c(arg: int | str | bytes | None) -> ctypes.c_long | bytes | None:
    if isinstance(arg, int):
        return ctypes.c_long(arg)
    return os.fsencode(arg) if isinstance(arg, str) else arg
