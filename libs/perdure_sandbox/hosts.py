"""The hosts that a tool's own code may reach: listed for it, and within the card's upper bound."""

import ipaddress
from collections.abc import Sequence

from perdure_gate.cards import Request, Wallet
from perdure_gate.cards.hosts import endpoint, host_pattern, host_segments
from perdure_gate.cards.patterns import Matcher, Pattern, Wild


class Hosts:
    def __init__(self, listed: Sequence[str], wallet: Wallet) -> None:
        self._wallet = wallet
        patterns = {entry: host_pattern(entry) for entry in listed}
        self._ports_of = Matcher((pattern[1:], pattern[0]) for pattern in patterns.values())
        self._usable = [
            p for entry, p in patterns.items() if not wallet.upper_bound_excludes(entry)
        ]

    def __bool__(self) -> bool:
        return bool(self._usable)

    @property
    def ports(self) -> set[int] | None:
        """All that the kernel can hold the tool to. None if some host is listed for every port."""
        ports = {pattern[0] for pattern in self._usable}
        return None if Wild.ONE in ports else {int(str(port)) for port in ports}

    @property
    def needs_dns(self) -> bool:
        return not all(_is_known_locally(pattern[1:]) for pattern in self._usable)

    def lists(self, host: str, port: int | None = None) -> bool:
        """With no port: whether the host is listed for any."""
        ports = self._listed_ports(host)
        return bool(ports) if port is None else Wild.ONE in ports or str(port) in ports

    def allows(self, host: str, port: int | None = None) -> bool:
        if port is not None:
            request = Request("network", "connect", endpoint(host, port))
            return self.lists(host, port) and self._wallet.upper_bound_allows(request)
        entries = (
            endpoint(host, "*" if p is Wild.ONE else str(p)) for p in self._listed_ports(host)
        )
        return not all(map(self._wallet.upper_bound_excludes, entries))

    def _listed_ports(self, host: str) -> list[str | Wild]:
        segments = host_segments(endpoint(host))
        return [] if segments is None else self._ports_of.match(segments[1:])


def _is_known_locally(labels: Pattern) -> bool:
    try:
        ipaddress.ip_address(str(labels[0]))
    except ValueError:
        return labels == ("localhost",)
    return True
