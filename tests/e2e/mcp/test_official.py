"""The protocol's own conformance suite, client and reference server."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import mcp
import pytest

from perdure_guard import routes
from tests.support.guards import BIN
from tests.support.mcp import conformance_server, programs
from tests.support.mcp.guarding import TOKEN

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def server_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, conformance_server.__file__, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            try:
                httpx.options(url, trust_env=False, timeout=None)  # It waits for the imports.
                yield url
            finally:
                server.kill()


def guarded(laptop, url):
    return routes.add(laptop.home, routes.Route(kind="mcp", name="fixtures", upstream=url))


def checks_in(folder):
    """Each scenario has a folder, named after it and the time."""
    return sorted(
        (file.parent.name.rsplit("-", 6)[0], check["id"], check["status"])
        for file in folder.rglob("checks.json")
        for check in json.loads(file.read_text())
    )


@pytest.mark.parametrize(("revision", "least"), [("2026-07-28", 140), ("2025-11-25", 55)])
def test_the_conformance_suite_gives_the_same_results_through_the_guard(
    laptop, server_url, tmp_path, revision, least
):
    def run(name, url):
        options = ["--url", url, "--requirements", revision, "-o", tmp_path / name]
        # It exits with 1 since the server lacks some fixtures. Those checks must fail alike.
        laptop.run([*programs.command("conformance"), "server", *options])
        return checks_in(tmp_path / name)

    # Side by side, since the suite spends most of its time in waits of its own.
    with ThreadPoolExecutor() as pool:
        urls = server_url, guarded(laptop, server_url)
        direct, through = pool.map(run, ("direct", "guarded"), urls)
    assert through == direct
    assert [status for *_, status in direct].count("SUCCESS") >= least
    assert "test_simple_text" in {e["call"]["tool"]["name"] for e in laptop.record(kind="call")}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_gets_progress_and_questions_over_http(laptop, server_url, mode):
    reported = []

    async def report(done, total, message):
        reported.append(done)

    async def fill_in(context, asked):
        fields = dict.fromkeys(asked.requested_schema["properties"], "Ann")
        return mcp.types.ElicitResult(action="accept", content=fields)

    asking = {
        "auto": ("test_input_required_result_elicitation", {}, "Hello, Ann!"),
        "legacy": ("test_elicitation", {"message": "Who?"}, "User response: accept"),
    }
    *question, expected = asking[mode]
    url = guarded(laptop, server_url)
    async with mcp.Client(url, mode=mode, elicitation_callback=fill_in) as client:
        await client.call_tool("test_tool_with_progress", progress_callback=report)
        assert (await client.call_tool(*question)).content[0].text == expected
    assert reported == [0, 50, 100]
    assert len(laptop.record(kind="call")) == 2


async def test_the_official_client_works_with_the_reference_filesystem_server(laptop):
    notes = laptop.put("project/notes.txt", f"The key is {TOKEN}.")
    server = [*programs.command("server-filesystem"), str(laptop.project)]
    wrapped = mcp.StdioServerParameters(
        command=str(BIN / "perdure"), args=["mcp", "wrap", "--", *server], env=laptop.env
    )
    async with mcp.Client(wrapped) as client:
        tools = {tool.name for tool in (await client.list_tools()).tools}
        read = await client.call_tool("read_text_file", {"path": str(notes)})
        moved = await client.call_tool("move_file", {"source": str(notes), "destination": "b"})

    assert {"read_text_file", "move_file"} <= tools
    assert read.content[0].text.startswith("The key is [REDACTED:")
    assert read.structured_content == {"content": read.content[0].text}
    assert (moved.is_error, notes.exists()) == (True, True)
    assert "Files stay where they are." in moved.content[0].text
