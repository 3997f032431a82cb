"""The parts of the host that any Python program needs to read, and that hold no secrets."""

import functools
import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from perdure_sandbox.paths import within

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

# Never a whole prefix: /usr/src and /usr/local/etc hold other people's programs and settings.
_IN_SYSTEM = ("bin", "sbin", "lib", "lib64", "libexec", "share")
_IN_PYTHON = (
    "bin",
    "lib",
    "lib64",
    "pyvenv.cfg",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "share/zoneinfo",
)
_IN_ETC = (
    *("alternatives", "ld.so.cache", f"python3.{sys.version_info.minor}"),
    *("os-release", "debian_version", "localtime", "timezone", "locale.alias", "mime.types"),
    *("hosts", "host.conf", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
)


@dataclass(frozen=True)
class Runtime:
    names: frozenset[str]
    """Every path as programs ask for it, whether or not it exists here."""
    trees: frozenset[str]
    """The real files and folders that the names lead to."""
    links: dict[str, str]
    """The symbolic links on the way there, and their targets."""
    imported_from: frozenset[str]
    """The real paths of sys.path, which Python must be able to list."""

    def layout(self, hidden: Collection[str]) -> dict[str, bool]:
        """Each path at which what can be seen changes, and whether it can. Outer ones are first."""
        changes: dict[str, bool] = {}
        outer: list[str] = []
        # With the slash, all that lies under a folder sorts right after it.
        for path in sorted(self.trees.union(hidden), key=lambda path: path + "/"):
            while outer and not within(path, outer[-1]):
                outer.pop()
            shown = path not in hidden
            if shown != (changes[outer[-1]] if outer else False):
                changes[path] = shown
                outer.append(path)
        return changes


def find_runtime() -> Runtime:
    """Remembered for each sys.path, so that a fork server can look once for all its workers."""
    return _survey(tuple(entry for entry in sys.path if os.path.isabs(entry)))


@functools.cache
def _survey(search_path: tuple[str, ...]) -> Runtime:
    names = {os.path.normpath(name) for name in (*search_path, *_wanted()) if os.path.isabs(name)}
    names = {name for name in names if os.path.realpath(name) != "/"}
    links: dict[str, str] = {}
    trees = {_follow(name, links) for name in names if os.path.exists(name)}
    imported_from = map(os.path.realpath, filter(os.path.isdir, search_path))
    return Runtime(frozenset(names), frozenset(trees), links, frozenset(imported_from))


def _wanted() -> Iterator[str]:
    yield from (*DEVICES, sys.executable)
    yield from (f"/etc/{name}" for name in _IN_ETC)
    for prefix in ("", "/usr", "/usr/local"):
        yield from (f"{prefix}/{name}" for name in _IN_SYSTEM)
    for prefix in {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}:
        yield from (os.path.join(prefix, name) for name in _IN_PYTHON)
    # Some editable installs find their packages with a hook, and put nothing on sys.path.
    for name, module in list(sys.modules.items()):
        if "." not in name:
            yield from getattr(module, "__dict__", {}).get("__path__", ())


def _follow(path: str, links: dict[str, str]) -> str:
    """The real path of `path`, which exists. The links that lead there are added to `links`."""
    real = "/"
    for name in path.split("/"):
        real = os.path.normpath(os.path.join(real, name))
        if os.path.islink(real):
            links[real] = target = os.readlink(real)
            real = _follow(os.path.join(os.path.dirname(real), target), links)
    return real
