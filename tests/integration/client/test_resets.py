import socket
import struct

import httpx
import pytest
import uvloop

from perdure._http import HttpClient


async def get_from_a_server_that_resets(client):
    async def reset_once_connected(event, info):
        if event == "connection.connect_tcp.complete":
            accepted, _ = server.accept()
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            accepted.close()
            with pytest.raises(Exception):  # noqa: B017, PT011 - httpcore's own, for the reset
                await info["return_value"].read(1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        async with client:
            await client.get(url, extensions={"trace": reset_once_connected})


def test_a_connection_that_is_reset_as_it_opens_is_a_transport_error_on_uvloop():
    with pytest.raises(httpx.TransportError):
        uvloop.run(get_from_a_server_that_resets(HttpClient(trust_env=False)))
