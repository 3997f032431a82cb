"""A real use of each layer, made in a process that is thrown away.

It prints what the layer gives here, or else why it failed and exits with 1.
"""

import os
import sys
from collections.abc import Callable

from perdure_sandbox import landlock, namespaces, privileges, seccomp
from perdure_sandbox.syscalls import architecture

_GAPS = {
    landlock.REFER_ABI: "files cannot be renamed into another folder",
    landlock.PORTS_ABI: "a tool that has a network is not held to its ports",
    landlock.SCOPES_ABI: "a worker cannot signal its own children",
}


def _expect_refusal(what: str, action: Callable[[], object]) -> None:
    try:
        action()
    except PermissionError:
        return
    raise OSError(f"{what} was accepted, but has no effect")


def _interpreter(folder: str) -> str:
    def hook(event: str, _: tuple[object, ...]) -> None:
        if event == "os.listdir":
            raise PermissionError

    sys.addaudithook(hook)
    _expect_refusal("an audit hook", lambda: os.listdir(folder))
    return "audit hook: exact paths and hosts, for Python code"


def _kernel(folder: str) -> str:
    version = landlock.abi()
    privileges.drop_capabilities()
    landlock.restrict([], ports=(), scoped=True)
    _expect_refusal("a Landlock ruleset", lambda: os.listdir(folder))
    seccomp.install(seccomp.refuse("setsid"))
    _expect_refusal("a seccomp filter", os.setsid)
    gaps = [gap for since, gap in _GAPS.items() if version < since]
    gives = "paths and TCP ports" if version >= landlock.PORTS_ABI else "paths"
    return "; ".join([f"Landlock ABI {version} and seccomp: {gives}, for all code", *gaps])


def _namespaces(folder: str) -> str:
    namespaces.enter(network=False)
    namespaces.mount_empty(folder)
    namespaces.bind(folder, folder)
    namespaces.make_read_only(folder)
    namespaces.pivot(folder)
    if os.listdir("/"):
        raise OSError("a private root was accepted, but has no effect")
    return "user, mount, IPC and network namespaces: a private root"


def _jail(folder: str) -> str:
    architecture()  # It raises on any other system, where the next import would fail.
    from perdure_sandbox.jail import baseline, entering

    os.chdir(folder)
    places = baseline.survey({"HOME": folder}, os.getcwd(), f"{folder}/.perdure")
    jail = entering.Jail(places, hosts=None, read_only=False)
    jail.enter("/tmp")
    if jail.gaps:
        raise OSError("; ".join(jail.gaps))
    if not entering.is_inside(places):
        raise OSError("the jail's watcher does not answer")
    return f"{jail.walls} and a watcher: credentials and start-up files, for shell commands"


_TRIALS = {"interpreter": _interpreter, "kernel": _kernel, "namespaces": _namespaces, "jail": _jail}


def main(layer: str, folder: str) -> int:
    try:
        print(_TRIALS[layer](folder))
    except OSError as error:
        print(error.strerror or error)
        return 1
    return 0
