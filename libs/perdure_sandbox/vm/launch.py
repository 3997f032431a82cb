"""The processes on the host's side of a VM: QEMU, and one for each connection that it carries."""

import os
import socket
import sys
from pathlib import Path

from perdure_contracts import limits
from perdure_sandbox import landlock, privileges
from perdure_sandbox.landlock import LIST, READ, WRITE, Rule

HOSTS = "PERDURE_SANDBOX_HOSTS"
"""In QEMU's environment: those that the guest may reach, with spaces between."""

_PACKAGES = [Path(file).parent for file in (limits.__file__, landlock.__file__)]


def command(entry: str) -> list[str]:
    """Runs one of this module's functions, with the words that are added to it."""
    folders = [str(package.parent) for package in _PACKAGES]
    code = f"import sys; sys.path += {folders!r}; import {__name__} as m; m.{entry}(*sys.argv[1:])"
    return [sys.executable, "-I", "-S", "-c", code]


def qemu(parent: str, image: str, *words: str) -> None:
    """Become QEMU: without root's powers or the user's files, and to die with `parent`."""
    from perdure_sandbox.runtime import find_runtime

    privileges.drop_capabilities()
    privileges.die_with_parent()
    if os.getppid() != int(parent):
        return
    prefix = Path(words[0]).resolve().parents[1]
    read = [os.path.realpath(image), str(prefix), "/proc", "/sys", "/etc/qemu"]
    rules = [Rule(path, READ | LIST) for path in (*find_runtime().trees, *read) if path != "/"]
    rules += [Rule(device, READ | WRITE) for device in ("/dev/kvm", os.devnull)]
    if landlock.abi_or_zero():  # It is only a second wall, for a guest that breaks out of QEMU.
        landlock.restrict(rules, ports=None if os.environ.get(HOSTS) else (), scoped=True)
    os.execv(words[0], words)


def connection() -> None:
    """QEMU runs this when the guest connects to its proxy, with the connection as its input."""
    from perdure_sandbox.jail import proxy

    privileges.die_with_parent()
    with socket.socket(socket.AF_UNIX) as seat, socket.socket(fileno=0) as guest:
        for number in range(limits.SANDBOX_CONNECTIONS):
            try:
                seat.bind(f"\0perdure-sandbox-{os.getpgrp()}-{number}")
            except OSError:
                continue
            try:
                proxy.carry(guest, os.environ[HOSTS].split(), lambda refusal: None)
            except OSError:
                os._exit(1)  # A traceback would go to the guest.
            return
