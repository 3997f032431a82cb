"""Giving up capabilities and resources, for this process and all that it starts."""

import struct
import sys
from _collections_abc import Mapping

from perdure_sandbox.syscalls import prctl, syscall

if sys.platform != "win32":
    import resource

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_SIGKILL = 9  # The signal module is too slow for the jail to import.
_CAPABILITY_VERSION_3 = 0x20080522


def forbid_new_privileges() -> None:
    """From here on, running a set-uid program gains nothing. Landlock and seccomp require it."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)


def die_with_parent() -> None:
    """The kernel forgets this when the process's credentials change, and in its children."""
    prctl(_PR_SET_PDEATHSIG, _SIGKILL)


def drop_capabilities(keep: int = 0) -> None:
    """Keep the uid, but of root's powers only those that it has now and whose bits are given."""
    # Without this, uid 0 would get every capability back from its next exec.
    forbid_new_privileges()
    kept = keep and keep & _permitted()
    sets = struct.pack("=III12x", kept, kept, 0)
    syscall("capset", struct.pack("=Ii", _CAPABILITY_VERSION_3, 0), sets)


def _permitted() -> int:
    with open("/proc/self/status", "rb") as status:
        return int(status.read().partition(b"\nCapPrm:")[2].split()[0], 16)


def limit_resources(ceilings: Mapping[str, int]) -> None:
    """Set hard limits, such as {"NOFILE": 1024}. One that is already lower stays."""
    for name, ceiling in ceilings.items():
        which = getattr(resource, f"RLIMIT_{name}")
        _, hard = resource.getrlimit(which)
        value = ceiling if hard == resource.RLIM_INFINITY else min(ceiling, hard)
        resource.setrlimit(which, (value, value))
