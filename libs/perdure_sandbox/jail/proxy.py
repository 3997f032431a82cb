"""The one way out of a VM, or of a jail whose network is limited: an HTTP proxy for named hosts."""

import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from urllib.parse import urlsplit

from perdure_contracts import limits

_CHUNK = 64 * limits.KIB
_HOP_BY_HOP = (b"proxy-", b"connection:", b"keep-alive:")


def allows(hosts: Collection[str], host: str, port: int) -> bool:
    """Only the listed spelling of a host is allowed, so no other spelling needs to be known."""
    host = host.lower().removesuffix(".")
    host = f"[{host}]" if ":" in host else host
    labels = host.split(".")
    names = [host, "*", *("*." + ".".join(labels[at:]) for at in range(1, len(labels)))]
    listed = {entry.lower() for entry in hosts}
    return any(name + end in listed for name in names for end in ("", ":*", f":{port}"))


def serve(door: int, hosts: Collection[str], tell: Callable[[str], None]) -> None:
    """Answer on the listening socket `door`, in threads that end with the process."""
    server = socket.socket(fileno=door)
    room = threading.Semaphore(limits.JAIL_CONNECTIONS)

    def attend(client: socket.socket) -> None:
        with client, suppress(OSError):
            carry(client, hosts, tell)
        room.release()

    def accept() -> None:
        while room.acquire():
            try:
                threading.Thread(target=attend, args=server.accept()[:1], daemon=True).start()
            except OSError:
                room.release()

    threading.Thread(target=accept, daemon=True).start()


def carry(client: socket.socket, hosts: Collection[str], tell: Callable[[str], None]) -> None:
    """One connection, to its end."""
    client.settimeout(limits.JAIL_CONNECT_SECONDS)
    try:
        host, port, opening, tunnel = _request(client)
    except ValueError:
        _reply(client, "400 Bad Request", "this is the jail's proxy. It takes HTTP and CONNECT.")
        return
    if not allows(hosts, host, port):
        text = f"may not connect to {host}:{port}: the workspace's jail policy does not list it."
        tell(text)
        _reply(client, "403 Forbidden", text)
        return
    try:
        server = socket.create_connection((host, port), limits.JAIL_CONNECT_SECONDS)
    except (OSError, UnicodeError) as error:
        _reply(client, "502 Bad Gateway", f"{host}:{port} cannot be reached: {error}.")
        return
    with server:
        for end in (client, server):
            end.settimeout(None)
            if end.family != socket.AF_UNIX:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tunnel:
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        server.sendall(opening)
        back = threading.Thread(target=_copy, args=(server, client), daemon=True)
        back.start()
        _copy(client, server)
        back.join()


def _request(client: socket.socket) -> tuple[str, int, bytes, bool]:
    """The host, the port, what to send it first, and whether a tunnel was asked for."""
    received = b""
    while b"\r\n\r\n" not in received:
        if len(received) > limits.JAIL_REQUEST_BYTES or not (more := client.recv(_CHUNK)):
            raise ValueError
        received += more
    head, _, rest = received.partition(b"\r\n\r\n")
    first, *headers = head.split(b"\r\n")
    method, target, version = first.decode("ascii").split(" ")
    tunnel = method == "CONNECT"
    url = urlsplit(f"http://{target}" if tunnel else target)
    if url.scheme != "http" or not url.hostname or not url.hostname.isprintable():
        raise ValueError
    if not tunnel:
        path = target.removeprefix(f"http://{url.netloc}") or "/"
        kept = [header for header in headers if not header.lower().startswith(_HOP_BY_HOP)]
        # The next request on this connection could be for another host.
        lines = [f"{method} {path} {version}".encode(), *kept, b"Connection: close", b"", rest]
        rest = b"\r\n".join(lines)
    return url.hostname, url.port or 80, rest, tunnel


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _reply(client: socket.socket, status: str, text: str) -> None:
    body = f"perdure jail: {text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode() + body)
