import socket

import pytest

from perdure_cli.vm_image.building import build
from perdure_sandbox.vm.image import image_folder


@pytest.fixture(scope="session")
def image():
    """The variable that names it, for a process with another HOME. `make test-full` builds it."""
    build(image_folder(), again=False)
    return {"PERDURE_SANDBOX_IMAGE": str(image_folder())}


@pytest.fixture
def listener():
    """On this host's loopback. Nothing may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()[1]
        with pytest.raises(BlockingIOError):
            server.accept()
