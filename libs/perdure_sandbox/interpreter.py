"""The interpreter layer: one audit hook, which hands each event to its check."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perdure_gate.cards import Wallet
from perdure_sandbox.file_checks import FileChecks
from perdure_sandbox.file_events import FILE_EVENTS, PathArgument, Use
from perdure_sandbox.socket_checks import SocketChecks
from perdure_sandbox.view import View


class _Attention(threading.local):
    watching = True


class Confined:
    """A confined process's knowledge of itself."""

    def __init__(self, view: View, files: FileChecks, sockets: SocketChecks | None = None) -> None:
        self.root = Path(view.root)
        """The real path of the agent's "/"."""
        self.code = Path(view.code)
        self._view, self._files = view, files
        self._attention = _Attention()
        self._checks = _file_handlers(files) | (sockets.handlers() if sockets else {})

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        """The audit hook."""
        if event in self._checks:
            self._attend(self._checks[event], *args)

    def agent_path(self, real: str) -> str | None:
        """The agent's name for an absolute, normal path. None if it is not among its files."""
        return self._view.agent_path(real)

    def use(self, wallet: Wallet) -> None:
        """Judge files by these cards from now on. The kernel's rules stay as they were."""
        self._files.use(wallet)

    def check(
        self, verb: str, path: PathArgument, *, dir_fd: int | None = None, follow: bool = True
    ) -> None:
        """Do what the hook does, for an operation such as os.stat that raises no audit event."""
        self._attend(self._files.check, [Use(verb, path, dir_fd, follow)])

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """Turn the hook off, in this thread alone. The kernel's rules still hold."""
        before, self._attention.watching = self._attention.watching, False
        try:
            yield
        finally:
            self._attention.watching = before

    def _attend(self, check: Callable[..., None], *args: Any) -> None:
        # A check looks at files itself. This is `unwatched`, without its cost on every import.
        if self._attention.watching:
            self._attention.watching = False
            try:
                check(*args)
            finally:
                self._attention.watching = True


def watch(view: View, files: FileChecks, sockets: SocketChecks | None) -> Confined:
    """Install the hook. Python has no way to remove one."""
    files.descriptors.follow_os_open()
    if sockets:
        sockets.follow_getaddrinfo()
    confined = Confined(view, files, sockets)
    sys.addaudithook(confined.hear)
    return confined


def _file_handlers(files: FileChecks) -> dict[str, Callable[..., None]]:
    def checking(uses: Callable[..., Iterable[Use]]) -> Callable[..., None]:
        return lambda *args: files.check(uses(*args))

    special: dict[str, Callable[..., None]] = {
        "open": files.check_open,
        "os.link": files.check_link,
        "os.chmod": files.check_chmod,
    }
    return {event: checking(uses) for event, uses in FILE_EVENTS.items()} | special
