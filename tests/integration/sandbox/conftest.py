import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from tests.integration.sandbox.workers import ORDINARY_UID, Site

# Only root can be both.
USERS = {"root": 0, "ordinary": ORDINARY_UID} if os.getuid() == 0 else {"ordinary": os.getuid()}


@pytest.fixture(params=USERS)
def site(request):
    """A perdure home with one agent's files in it, as root and as an ordinary user."""
    # Not tmp_path, whose parents another user cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="perdure-sandbox-")).resolve()
    yield Site(folder, USERS[request.param])
    shutil.rmtree(folder)


@pytest.fixture
def listen():
    """Opens a loopback listener, and returns its port."""
    servers = []

    def listen():
        servers.append(socket.create_server(("127.0.0.1", 0)))
        return servers[-1].getsockname()[1]

    yield listen
    for server in servers:
        server.close()
