"""The interpreter layer's judgement of sockets and name look-ups."""

import _socket
import errno
import functools
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from perdure_contracts.manifest import MANIFEST_FILE
from perdure_gate.cards.hosts import endpoint
from perdure_gate.quoting import quoted
from perdure_sandbox.confinement import Confinement, Watcher
from perdure_sandbox.hosts import Hosts

_INTERNET = (socket.AF_INET, socket.AF_INET6)


class SocketChecks:
    def __init__(self, confinement: Confinement, hosts: Hosts, watcher: Watcher) -> None:
        self._confinement, self._hosts, self._watcher = confinement, hosts, watcher
        self._names_of = defaultdict[str, set[str]](set)
        self._looked_up: set[str] = set()

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "socket.__new__": self._creating,
            "socket.bind": self._binding,
            "socket.connect": self._reaching,
            "socket.sendto": self._reaching,
            "socket.sendmsg": self._reaching,
            "socket.getaddrinfo": self._looking_up,
            "socket.gethostbyname": self._looking_up_unseen,
            "socket.gethostbyaddr": self._looking_up,
            "socket.getnameinfo": lambda address: self._looking_up(address[0]),
        }

    def follow_getaddrinfo(self) -> None:
        """Libraries connect to an address, and only the answer says which listed name it is."""
        real_getaddrinfo = _socket.getaddrinfo

        @functools.wraps(real_getaddrinfo)
        def noting_getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
            answers = real_getaddrinfo(host, *args, **kwargs)
            for *_, address in answers if host else ():
                self._names_of[str(address[0])].add(_text(host))
            return answers

        _socket.getaddrinfo = noting_getaddrinfo

    def _creating(self, _: object, family: int, *__: int) -> None:
        # The kernel would refuse this before there is an address to name, and not say why.
        if family in _INTERNET and not self._confinement.network:
            self._deny("*", "open a socket", self._how_to_list("the host"))

    def _binding(self, _: object, address: object) -> None:
        why = "a worker accepts no connections, and does not choose its own address."
        self._deny(str(address), f"bind a socket to {quoted(str(address))}", why)

    def _looking_up(self, host: str | bytes | None, *_: object) -> None:
        if host and not self._hosts.allows(_text(host)):
            self._refuse(_text(host), None)

    def _looking_up_unseen(self, host: str | bytes) -> None:
        self._looking_up(host)
        self._looked_up.add(_text(host))

    def _reaching(self, sock: socket.socket, address: Any) -> None:
        if address is None:
            return
        if sock.family not in _INTERNET:
            why = "only the internet hosts in a tool's `network` can be reached."
            self._deny(str(address), f"connect to {quoted(str(address))}", why)
        host, port = _text(address[0]), address[1]
        if self._hosts.allows(host, port):
            return
        # gethostbyname's answer went unseen, so ask again in a way that is noted.
        for name in list(self._looked_up):
            with suppress(OSError):
                socket.getaddrinfo(name, None)
            self._looked_up.discard(name)
        names = sorted(self._names_of.get(host, ()))
        if not any(self._hosts.allows(name, port) for name in names):
            self._refuse(names[0] if names else host, port)

    def _refuse(self, host: str, port: int | None) -> NoReturn:
        target = endpoint(host, port)
        action = f"connect to {quoted(target)}"
        if not self._hosts.lists(host, port):
            self._deny(target, action, self._how_to_list(quoted(target)))
        key = f"agents.{self._confinement.agent_type}.initialCard.upperBound"
        why = f"it is listed, but outside the card's upper bound.\nSee {key} in {MANIFEST_FILE}."
        self._deny(target, action, why)

    def _how_to_list(self, host: str) -> str:
        where = f"`network`, under agents.{self._confinement.agent_type} in {MANIFEST_FILE}"
        if self._confinement.role == "agent":
            return f"an agent has no sockets.\nDo it in a tool, and list {host} in its {where}."
        return f"the host is not listed for it.\nTo allow it, add {host} to its {where}."

    def _deny(self, resource: str, action: str, why: str) -> NoReturn:
        reason = f"{self._confinement.who} may not {action}: {why}"
        self._watcher.denied("connect", resource, reason)
        raise PermissionError(errno.EACCES, reason)


def _text(host: str | bytes | bytearray) -> str:
    return host if isinstance(host, str) else host.decode("ascii", "replace")
