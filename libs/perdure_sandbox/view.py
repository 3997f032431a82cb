"""Where things are, as a confined worker sees them."""

import os
from dataclasses import dataclass
from functools import cached_property

from perdure_sandbox.paths import within
from perdure_sandbox.runtime import DEVICES, Runtime
from perdure_sandbox.scaffolding import RESERVED


@dataclass(frozen=True)
class View:
    """All of its paths are absolute and real."""

    root: str
    """The agent's "/". For a worker without files it is a stand-in, with nothing in it."""
    code: str
    temp: str | None
    runtime: Runtime
    hidden: tuple[str, ...]
    host: str = ""
    """In a private root, where the host's runtime is mounted."""
    reserved: frozenset[str] = frozenset({RESERVED})
    """The names directly in `root` that are not the agent's."""

    def agent_path(self, real: str) -> str | None:
        if not within(real, self.root):
            return None
        path = real[len(self.root) :].lstrip("/")
        return None if path.partition("/")[0] in self.reserved else f"/{path}"

    def real_path(self, agent_path: str) -> str:
        return os.path.normpath(os.path.join(self.root, agent_path.lstrip("/")))

    def is_plainly_readable(self, path: str) -> bool:
        """The quick test, for imports. It trusts the links in the runtime and in the code."""
        if "/.." in path or "/./" in path or "//" in path:
            return False
        path += "/"
        shown, doubtful = self._prefixes
        return path.startswith(self.code + "/") or (
            path.startswith(shown) and not path.startswith(doubtful)
        )

    def is_readable(self, real: str) -> bool:
        return within(real, self.code) or self._nearest(real) is True

    def is_writable(self, real: str) -> bool:
        in_temp = self.temp is not None and within(real, self.temp)
        return in_temp or real.removeprefix(self.host) in DEVICES

    def is_hidden(self, real: str) -> bool:
        return self._nearest(real) is False

    def leads_somewhere(self, real: str) -> bool:
        """Whether it is a folder on the way to something that the worker may use."""
        places = (self.root, self.code, self.temp or self.root, *self._shown)
        return any(within(place, real) for place in places)

    def _nearest(self, real: str) -> bool | None:
        """Whether the innermost known folder round `real` is shown or hidden, if there is one."""
        path = real.removeprefix(self.host)
        while path not in ("", "/"):
            if path in self.hidden:
                return False
            if path in self._shown:
                return True
            path = os.path.dirname(path)
        return None

    @cached_property
    def _shown(self) -> frozenset[str]:
        return self.runtime.names | self.runtime.trees

    @cached_property
    def _prefixes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        doubtful = (*self.hidden, self.root, self.temp or self.root)
        return tuple(f"{path}/" for path in self._shown), tuple(f"{path}/" for path in doubtful)
