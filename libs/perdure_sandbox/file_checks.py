"""The interpreter layer's judgement of each use of a file."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from perdure_contracts.manifest import MANIFEST_FILE
from perdure_gate.cards import Request, Wallet
from perdure_gate.quoting import quoted
from perdure_sandbox.confinement import Confinement, Watcher
from perdure_sandbox.descriptors import Descriptors
from perdure_sandbox.file_events import Use, opening
from perdure_sandbox.layers import Layer
from perdure_sandbox.paths import within
from perdure_sandbox.view import View

_LOOKING = frozenset({"read", "list", "stat"})
_NO_SOURCE = ("<unknown>", "<string>")
"""Python itself looks for a file of such a name, to quote the line of a SyntaxError in `ast.parse`
or `eval`. From 3.13 on, formatting a traceback causes one. That is no use of the agent's files."""


class FileChecks:
    def __init__(
        self, confinement: Confinement, wallet: Wallet, view: View, watcher: Watcher
    ) -> None:
        self._confinement, self._view = confinement, view
        self._watcher = watcher
        self._enforcing = Layer.INTERPRETER in confinement.layers
        self._chmod_is_void = Layer.KERNEL in confinement.layers and not view.host
        self.descriptors = Descriptors()
        self.use(wallet)

    def use(self, wallet: Wallet) -> None:
        self._wallet = wallet
        self._named_tops = {path.split("/")[1] for path in wallet.named_paths()}

    def check(self, uses: Iterable[Use]) -> None:
        """Judge the uses that make up one operation. Only if all pass is the watcher told."""
        touched = [
            (verb, path)
            for use in uses
            if not self._is_plain(use)
            for verb, real in self._expand(use)
            if (path := self._judge(verb, real))
        ]
        for verb, path in touched:
            self._watcher.touching(verb, path)
            if self._confinement.files is None and not self._reveals_nothing(verb, path):
                self._deny(verb, path, self._without_files())

    def check_open(self, path: Any, mode: str | None, flags: int) -> None:
        if (mode, flags) == ("rb", 0) and path in _NO_SOURCE:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        self.check(opening(path, mode, flags, self.descriptors.opening.dir_fd))

    def check_link(self, source: Any, target: Any, source_fd: int, target_fd: int) -> None:
        if self._enforcing:
            real = self._resolve(Use("write", target, target_fd, follow=False)) or str(target)
            why = "the log cannot hold a hard link.\nCopy the file, or make a symbolic link."
            self._deny("write", self._view.agent_path(real) or real, why)

    def check_chmod(self, path: Any, mode: int, dir_fd: int) -> None:
        use = Use("write", path, dir_fd)
        self.check([use])
        # Of a file's mode, only this bit is logged. A change to it must not vanish in silence.
        if self._enforcing and self._chmod_is_void and (real := self._resolve(use)):
            name = self._view.agent_path(real)
            if name and os.path.isfile(real) and (os.stat(real).st_mode ^ mode) & stat.S_IXUSR:
                why = (
                    "without user namespaces, this host cannot change whether a file is executable."
                    "\nGive the mode when the file is made: os.open(path, flags, 0o755)."
                )
                self._deny("write", name, why)

    def _is_plain(self, use: Use) -> bool:
        path = use.path
        return use.verb in _LOOKING and type(path) is str and self._view.is_plainly_readable(path)

    def _expand(self, use: Use) -> Iterator[tuple[str, str]]:
        """The verb and the real path of all that the use affects."""
        real = self._resolve(use)
        if real is None:
            if self._enforcing and not self._is_harmless(use):
                self._deny(use.verb, str(use.path), "its descriptor is for none of its own files.")
            return
        yield "list" if use.verb == "read" and os.path.isdir(real) else use.verb, real
        source = use.like and self._resolve(use.like)
        if source and self._view.agent_path(real) and not os.path.islink(source):
            for folder, folders, files in os.walk(source):
                for name in sorted(folders + files):
                    yield use.verb, real + os.path.join(folder, name)[len(source) :]

    def _is_harmless(self, use: Use) -> bool:
        """For a descriptor with no path: a pipe, a socket, or a file that has been deleted."""
        if not isinstance(use.path, int):
            return False
        return use.verb in _LOOKING or os.fstat(use.path).st_nlink == 0

    def _resolve(self, use: Use) -> str | None:
        if isinstance(use.path, int):
            looking_at_file = use.verb == "stat" and not stat.S_ISDIR(os.fstat(use.path).st_mode)
            return None if looking_at_file else self.descriptors.path(use.path)
        path = os.fsdecode(use.path)
        if use.dir_fd is not None and use.dir_fd >= 0 and not os.path.isabs(path):
            if (base := self.descriptors.path(use.dir_fd)) is None:
                return None
            path = os.path.join(base, path)
        folder, name = os.path.split(path)
        if use.follow or name in ("", ".", ".."):
            return os.path.realpath(path)
        return os.path.join(os.path.realpath(folder), name)

    def _judge(self, verb: str, real: str) -> str | None:
        """Raise if it is denied. Returns the agent's path, if the watcher is to be told of it."""
        if verb != "stat":
            self.descriptors.seen.append(real)
        path = self._view.agent_path(real)
        if path is None:
            if self._enforcing and not self._allows_outside(verb, real):
                self._deny(verb, real.removeprefix(self._view.host), self._outside(real))
            return None
        request = Request("filesystem", verb, path)
        if self._wallet.allows(request):
            return path
        if self._enforcing and not self._reveals_nothing(verb, path):
            who, agent_type = self._confinement.who, self._confinement.agent_type
            self._raise(verb, path, self._wallet.explain(request, who, agent_type))
        return None

    def _reveals_nothing(self, verb: str, path: str) -> bool:
        """Resolving a path looks at each folder above it, and libraries probe for their files."""
        if verb != "stat":
            return False
        if any(within(root, path) and root != path for root in self._wallet.roots()) or path == "/":
            return True
        top = path.split("/")[1]
        return top not in self._named_tops and not os.path.lexists(self._view.real_path(top))

    def _allows_outside(self, verb: str, real: str) -> bool:
        view = self._view
        if view.is_writable(real) or (verb in _LOOKING and view.is_readable(real)):
            return True
        if verb != "stat":
            return False
        # Path.exists() raises when it is denied, so only two kinds of probe are.
        meant_for_agent = real.split("/")[1] in self._named_tops
        return view.leads_somewhere(real) or not (view.is_hidden(real) or meant_for_agent)

    def _outside(self, real: str) -> str:
        if self._view.is_readable(real):
            return "its code and the Python installation are read-only."
        why = "it is outside the agent's files."
        if self._view.root == "/" or self._view.is_hidden(real):
            return why
        named = quoted(real.removeprefix(self._view.host))
        return f"{why}\nFor the agent's own file of that name, use perdure.path({named})."

    def _without_files(self) -> str:
        return (
            "it runs without the agent's files.\nA tool or middleware that needs them must have "
            f"`filesystemAccess: allowed`, under agents.{self._confinement.agent_type} in "
            f"{MANIFEST_FILE}."
        )

    def _deny(self, verb: str, path: str, why: str) -> NoReturn:
        self._raise(verb, path, f"{self._confinement.who} may not {verb} {quoted(path)}: {why}")

    def _raise(self, verb: str, path: str, reason: str) -> NoReturn:
        self._watcher.denied(verb, path, reason)
        raise PermissionError(errno.EACCES, reason, path)
