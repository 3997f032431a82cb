"""Confining a freshly forked worker to its agent's cards. docs/confinement.md has the limits."""

import errno
import os
import posixpath
import sys
import tempfile
import threading

from perdure_contracts import limits
from perdure_gate.cards import Reach, Wallet
from perdure_gate.cards.grants import FILE_VERBS
from perdure_sandbox import file_rules, kernel, landlock, private_root, privileges
from perdure_sandbox.confinement import Confinement, Watcher
from perdure_sandbox.file_checks import FileChecks
from perdure_sandbox.hosts import Hosts
from perdure_sandbox.interpreter import Confined, watch
from perdure_sandbox.layers import Layer
from perdure_sandbox.runtime import find_runtime
from perdure_sandbox.scaffolding import RESERVED, is_scaffolding
from perdure_sandbox.socket_checks import SocketChecks
from perdure_sandbox.view import View

__all__ = [
    "Confined",
    "Confinement",
    "Watcher",
    "confine",
    "folders_to_create",
    "is_scaffolding",
    "warm_up",
]

_WORKSPACE = "/workspace"


def warm_up() -> None:
    """For a fork server, once sys.path is final: do now what each worker would otherwise repeat."""
    find_runtime()
    Confinement.model_rebuild()
    landlock.abi_or_zero()  # Any call would do: the first one loads the C library.


def confine(confinement: Confinement, watcher: Watcher) -> Confined:
    """Confine this process for good. After an OSError it is half confined, and must exit."""
    if threading.active_count() > 1:
        raise RuntimeError("Confine a process before it starts a thread, which would stay free.")
    layers = confinement.layers
    wallet = Wallet(confinement.app, confinement.cards)
    hosts = Hosts(confinement.network, wallet)
    scratch = os.path.realpath(confinement.scratch)
    view = _view_on_host(confinement, wallet, scratch)

    plan = file_rules.Plan([], {})
    if Layer.KERNEL in layers and confinement.files is not None:
        plan = file_rules.plan(wallet, view.root, mounts=Layer.NAMESPACES in layers)
    if Layer.NAMESPACES in layers:
        claimed = {root.split("/")[1] for root in wallet.roots()}
        view = private_root.enter(
            view, scratch, claimed=claimed, covers=plan.covers, network=bool(hosts)
        )
    if Layer.KERNEL in layers:
        kernel.restrict(view, plan, hosts)
    if layers & {Layer.KERNEL, Layer.NAMESPACES}:
        privileges.drop_capabilities()
        _require_access(view)
    _settle(view, confinement.memory_bytes)

    sockets = SocketChecks(confinement, hosts, watcher) if Layer.INTERPRETER in layers else None
    return watch(view, FileChecks(confinement, wallet, view, watcher), sockets)


def folders_to_create(wallet: Wallet) -> list[str]:
    """The folders that a new agent starts with, as its own paths, with parents first.

    A Landlock rule needs something to hold on to, so each folder at which a grant begins is made.
    """
    folders = set()
    for path in (_WORKSPACE, *wallet.roots()):
        if any(wallet.reach(verb, path) is not Reach.NONE for verb in FILE_VERBS):
            while path != "/":
                folders.add(path)
                path = posixpath.dirname(path)
    return sorted(path for path in folders if path.split("/")[1] != RESERVED)


def _view_on_host(confinement: Confinement, wallet: Wallet, scratch: str) -> View:
    if confinement.files is None:
        # An empty stand-in, so that a path still says which of the agent's files was meant.
        root = f"{scratch}/files"
        os.makedirs(root + _WORKSPACE if _WORKSPACE in folders_to_create(wallet) else root)
    else:
        root = os.path.realpath(confinement.files, strict=True)
    temp = f"{scratch}/tmp" if confinement.role == "tool" else None
    if temp:
        os.mkdir(temp)
    code = os.path.realpath(confinement.code, strict=True)
    return View(root, code, temp, find_runtime(), tuple(map(os.path.realpath, confinement.hidden)))


def _require_access(view: View) -> None:
    """Root without its capabilities cannot enter another user's private folder."""
    for path in (view.root, view.code, *view.runtime.trees & view.runtime.imported_from):
        try:
            os.stat(path)
        except PermissionError:
            reason = (
                f"A worker gives up root's powers, and then cannot reach {path}. Run perdure as "
                "the owner of the folders above it, or let others enter them (chmod o+x)."
            )
            raise PermissionError(errno.EACCES, reason) from None
        except FileNotFoundError:
            continue  # It is hidden.


def _settle(view: View, memory_bytes: int) -> None:
    workspace = view.real_path(_WORKSPACE)
    usable = view.agent_path(workspace) and os.access(workspace, os.X_OK)
    os.chdir(workspace if usable and os.path.isdir(workspace) else view.root)
    os.environ.pop("TMPDIR", None)
    if view.temp:
        os.environ["TMPDIR"] = view.temp
    tempfile.tempdir = view.temp
    # The code is read-only, and each attempt to cache it would be reported as a denial.
    sys.dont_write_bytecode = True
    privileges.limit_resources(
        {
            "DATA": memory_bytes,
            "NOFILE": limits.WORKER_OPEN_FILES,
            "FSIZE": limits.FILES_BYTES,
            "CORE": 0,
        }
    )
