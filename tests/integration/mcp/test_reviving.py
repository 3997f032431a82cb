"""An HTTP server that is down when a request comes."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_guard import routes
from perdure_guard.mcp import reviving
from tests.support.mcp.guarding import call, error_text
from tests.support.services import free_port
from tests.support.waiting import eventually

# It answers each request with its process's id, and notes that in its working folder.
SERVER = """
import json, os, socket, sys
print(os.getpid(), file=open("started", "a"), flush=True)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), reuse_port=True)
body = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"pid": os.getpid()}}).encode()
while True:
    with listener.accept()[0] as caller:
        caller.recv(65536)
        caller.sendall(b"HTTP/1.1 200 OK\\r\\nconnection: close\\r\\n\\r\\n" + body)
"""


@pytest.fixture
def port():
    with free_port() as port:
        yield port


def route_to(gate, port, **starting):
    route = routes.Route(kind="mcp", name="files", upstream=f"http://127.0.0.1:{port}", **starting)
    return routes.add(gate.home, route)


async def test_it_is_started_once_and_again_after_its_end(web, gate, sightings, port, tmp_path):
    command = (sys.executable, "-IS", "-c", SERVER, str(port))
    url = route_to(gate, port, command=command, folder=str(tmp_path))

    async def pid():
        return (await web.post(url, json=call(1, "ls"))).json()["result"]["pid"]

    started = []
    for _ in range(2):
        [server] = set(await asyncio.gather(pid(), pid()))
        os.kill(server, signal.SIGKILL)
        await asyncio.to_thread(os.waitid, os.P_PID, server, os.WEXITED | os.WNOWAIT)
        started.append(str(server))
    assert (tmp_path / "started").read_text().split() == started


async def test_a_command_that_fails_is_named_with_its_log(web, gate, sightings, port):
    url = route_to(gate, port, command=("/bin/sh", "-c", "echo No licence.; exit 4"))
    text = error_text((await web.post(url, json=call(1, "ls"))).json())
    assert "ended with status 4" in text
    assert Path(text.rpartition("See ")[2].rstrip(".")).read_text() == "No licence.\n"

    url = route_to(gate, port, command=("/no/such/program",))
    assert "/no/such/program" in error_text((await web.post(url, json=call(1, "ls"))).json())


async def test_a_request_waits_for_a_server_that_another_is_restarting(
    web, gate, sightings, port, monkeypatch, tmp_path
):
    tries, connect = [], reviving.connect

    async def counted(target):
        tries.append(target)
        return await connect(target)

    monkeypatch.setattr(reviving, "connect", counted)
    monkeypatch.setattr(limits, "MCP_RETURN_SECONDS", 60)
    asking = asyncio.create_task(web.post(route_to(gate, port), json=call(1, "ls")))
    await eventually(lambda: len(tries) > 1)
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-IS", "-c", SERVER, str(port), cwd=tmp_path
    )
    try:
        assert (await asking).json()["result"] == {"pid": server.pid}
    finally:
        server.kill()
        await server.wait()
