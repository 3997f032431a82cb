"""The step of `benchmarks/app`, for the peers' apps."""

import os
import socket

RESULT = "x" * 200


def knock(port: int) -> None:
    """Tell the benchmark which process has come this far, and wait to be let on."""
    with socket.create_connection(("127.0.0.1", port)) as door:
        door.sendall(b"%d\n" % os.getpid())
        door.recv(1)
