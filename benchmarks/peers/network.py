"""A network of loopback alone. Restate asks GitHub for its latest release, and has no switch."""

import ctypes
import fcntl
import functools
import os
import socket
import struct
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_FLAGS, _UP = 0x8914, 1


@functools.cache
def leave_the_hosts() -> None:
    """For this process and all that it starts. It must have no other thread yet."""
    unshare, user, group = ctypes.CDLL(None, use_errno=True).unshare, os.geteuid(), os.getegid()
    if unshare(_NEW_NETWORK):
        if unshare(_NEW_USER | _NEW_NETWORK):
            raise SystemExit(
                "The peers run only in a network namespace, and none can be made: "
                f"{os.strerror(ctypes.get_errno())}. Allow user namespaces, or run this as root."
            )
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
