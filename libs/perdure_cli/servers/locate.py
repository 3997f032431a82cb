"""Where a server comes from: this machine, the user's cache, conda-forge, Debian, in that order."""

import contextlib
import fcntl
import glob
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from perdure_cli import output
from perdure_cli.servers import conda, debian
from perdure_cli.servers.binary import Binary, Unusable, examine
from perdure_cli.servers.catalogue import Server
from perdure_contracts.problems import Code, Refusal

Source = Callable[[Server, Path, Path], Binary]
"""Installs a server in the first folder, with the second for scratch. Raises Unusable."""

SOURCES: dict[str, Source] = {"conda-forge": conda.install, "Debian": debian.install}

_RECEIPT = "installed.json"
"""Written last. A folder without one is a download that was cut short."""


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "perdure" / "servers"


def find(server: Server) -> Binary | None:
    """A usable copy of the server that is here already."""
    for path in _candidates(server):
        with contextlib.suppress(Unusable):
            return examine(server, path)
    return _cached(server)


def require(server: Server) -> Binary:
    """Find the server, or else install it, with progress on standard error."""
    if binary := find(server):
        return binary
    try:
        with _install_lock(server):
            return _cached(server) or _install(server)
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            f"{server.wanted} is not on this machine, and cannot be installed: {error}.\n"
            f"Set XDG_CACHE_HOME to a folder that you can write, or put {server.program} on PATH.",
        ) from None


def _candidates(server: Server) -> Iterator[Path]:
    usual = (sorted(glob.glob(pattern), reverse=True) for pattern in server.usual_folders)
    for folders in (os.get_exec_path(), *usual):
        for folder in filter(os.path.isabs, folders):
            if path := shutil.which(server.program, path=folder):
                yield Path(path)


def _cached(server: Server) -> Binary | None:
    try:
        receipt = (cache_folder() / server.program / _RECEIPT).read_bytes()
        binary = Binary.model_validate_json(receipt)
        return examine(server, binary.path, binary.env)
    except (OSError, ValueError, Unusable):
        return None


@contextlib.contextmanager
def _install_lock(server: Server) -> Iterator[None]:
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with (cache_folder() / f"{server.program}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            output.complain(f"Waiting for another perdure, which is installing {server.title}.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(server: Server) -> Binary:
    folder = cache_folder() / server.program
    output.complain(f"{server.wanted} is not on this machine. Installing it in {folder}.")
    failures = []
    for name, source in SOURCES.items():
        output.complain(f"Asking {name} for {server.title}.")
        try:
            binary = _install_from(source, server, folder)
        except Unusable as error:
            failures.append(f"  {name}: {error}")
            output.complain(f"{name} did not supply it.")
        else:
            output.complain(f"Installed {server.title} {binary.version} from {name}.")
            return binary
    raise Refusal(
        Code.UNAVAILABLE,
        f"{server.title} could not be installed.\n" + "\n".join(failures) + "\n"
        f"Check the network and try again, or install {server.wanted} yourself "
        f"and put {server.program} on PATH.",
    )


def _install_from(source: Source, server: Server, folder: Path) -> Binary:
    # Conda's packages cannot be moved once installed, so the receipt commits, and not a rename.
    scratch = folder / "scratch"
    (folder / _RECEIPT).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        binary = source(server, folder / "root", scratch)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (scratch / _RECEIPT).write_text(binary.model_dump_json(), encoding="utf-8")
    (scratch / _RECEIPT).replace(folder / _RECEIPT)
    shutil.rmtree(scratch, ignore_errors=True)
    return binary
