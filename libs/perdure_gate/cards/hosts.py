"""Hosts and ports, as grants name them and as requests do.

The segments are the port, then the host's labels from the right, so that `*.example.com` is a
prefix like any other. An address is one segment. Every spelling of a host gives the same segments,
or else a second spelling would slip past a negative.
"""

import ipaddress
import re
import socket
from contextlib import suppress

from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.patterns import Pattern, Segments, Wild

_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NAME_CHARS = 253
_BRACKETED = re.compile(r"\[([^\]:]*:[^\]]*)\](?::(.*))?")
# IDNA 2003 (sockets) and IDNA 2008 (httpx) send names with these characters to different hosts.
_AMBIGUOUS = re.compile("[\u00df\u1e9e\u03c2\u200c\u200d]")


def endpoint(host: str, port: int | str | None = None) -> str:
    host = f"[{host}]" if ":" in host else host
    return host if port is None else f"{host}:{port}"


def host_segments(text: str) -> Segments | None:
    """The segments of `host:port`, or None if it is not one. A bare host is on no named port."""
    host, port = _split(text)
    labels = _labels(host)
    if labels is None or (port is not None and not _is_port(port)):
        return None
    return (str(int(port)) if port else "", *labels)


def host_pattern(text: str) -> Pattern:
    """The pattern of `host` or `host:port`, where the host may be `*` or `*.example.com`."""
    host, port = _split(text)
    if "://" in text:
        host = re.split("[/?#]", text.partition("://")[2])[0].rpartition("@")[2]
        fault = f'A URL is not a host. Write "{host or "example.com"}".'
    elif "/" in text:
        fault = f'"{text}" has a path or a range of addresses. Name one host, or host:port.'
    elif port is not None and ":" in host and not text.startswith("["):
        fault = f'"{text}" can be read in two ways. Write "[{host}]:{port}" or "[{text}]".'
    elif port in (None, "*"):
        return (Wild.ONE, *_name_pattern(host))
    elif port and _is_port(port):
        return (str(int(port)), *_name_pattern(host))
    else:
        fault = f'"{port}" is not a port. Write a number from 1 to 65535, or none for every port.'
    raise Refusal(Code.INVALID, fault)


def _name_pattern(host: str) -> Pattern:
    if host == "*":
        return (Wild.MANY,)
    name = host.removeprefix("*.")
    labels = _labels(name)
    if "*" in name or name.startswith("."):
        fault = f'"{host}" is not a host. A wildcard is the whole first label: "*.example.com".'
    elif _AMBIGUOUS.search(name):
        fault = f'Libraries disagree on which host "{name}" is. Write its ASCII (xn--) form.'
    elif labels is None:
        fault = f'"{host}" is not a host. Write a name, an IPv4 address or an [IPv6] address.'
    elif _is_numeric(labels[0]) and not _address(host):
        fault = f'"{host}" is not an address. Write one in full, such as "192.0.2.1".'
    else:
        return labels if name == host else (*labels, Wild.ONE, Wild.MANY)
    raise Refusal(Code.INVALID, fault)


def _split(text: str) -> tuple[str, str | None]:
    if bracketed := _BRACKETED.fullmatch(text):
        return bracketed[1], bracketed[2]
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not (_address(host) and _is_port(port))):
        return text, None
    return host, port


def _is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 65536


def _is_numeric(last_label: str) -> bool:
    return last_label.replace(".", "").isdigit() or ":" in last_label


def _address(host: str) -> str | None:
    """The usual spelling of an address that is written in full."""
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def _labels(host: str) -> Segments | None:
    if ":" in host:
        return (address,) if (address := _address(host)) else None
    if len(host.removesuffix(".")) > _NAME_CHARS:
        return None
    try:
        name = (host if host.isascii() else host.encode("idna").decode()).lower().removesuffix(".")
    except UnicodeError:
        return None
    labels = name.split(".")
    if not all(map(_LABEL.fullmatch, labels)):
        return None
    if name[0].isdigit():
        # The resolver also reads 127.1, 0x7f.0.0.1 and 2130706433 as addresses.
        with suppress(OSError):
            return (socket.inet_ntoa(socket.inet_aton(name)),)
    return tuple(reversed(labels))
