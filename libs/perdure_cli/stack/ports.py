"""Ports that stay ours between choosing and binding, and while a process is restarted.

Two things could take a port in those gaps. The kernel could give it to an outgoing connection, so
ports come from outside its ephemeral range. Another perdure could choose it, so each is claimed by
binding an abstract Unix socket named after it, which the kernel frees when its holder dies.
"""

import contextlib
import functools
import random
import socket
from pathlib import Path

from perdure_contracts.problems import Code, Refusal

LOOPBACK = "127.0.0.1"

_UNCROWDED = range(12_000, 65_536)
_FALLBACK = range(12_000, 32_768)
_TRIES = 1000


class Ports(contextlib.ExitStack):
    """Holds its claims until it is closed."""

    def claim(self, preferred: int | None = None) -> int:
        """`preferred` if that is still free, else any other."""
        if preferred and self._take(preferred):
            return preferred
        choices = _choices()
        for port in random.SystemRandom().sample(choices, min(_TRIES, len(choices))):
            if self._take(port):
                return port
        raise Refusal(Code.UNAVAILABLE, f"No port is free on {LOOPBACK}. Is loopback up?")

    def _take(self, port: int) -> bool:
        claim = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            claim.bind(f"\0perdure-port-{port}")
        except OSError:
            claim.close()
            return False
        self.enter_context(claim)
        return is_free(port)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


@functools.cache
def _choices() -> list[int]:
    try:
        low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    except OSError:
        return list(_FALLBACK)
    outside = [port for port in _UNCROWDED if not low <= port <= high]
    return outside if len(outside) >= _TRIES else list(_FALLBACK)
