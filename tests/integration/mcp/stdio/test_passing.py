"""What the relay passes on as it came, and what it never does."""

import pytest

from perdure_contracts import limits
from tests.support.mcp.guarding import (
    as_bytes,
    call,
    cancellation,
    error_text,
    recorded,
    request,
    saying,
)


async def test_what_passes_is_not_changed_by_a_byte(client):
    sent = [
        b'{ "method":"odd" , "id":0,"jsonrpc":"2.0","params":{"n":1.50,"t":"\\u00e9 \xc3\xa9"}}',
        b'{"params":{"name":"odd","arguments":{"n":1E2}},"id":"1", "method":"tools\\/call"}',
    ]
    for line, identifier in zip(sent, (b"0", b'"1"'), strict=True):
        client.send(line)
        odd = b'{ "result" : {"n": 1.50, "text": "caf\\u00e9"},"id":%s,  "jsonrpc":"2.0" }\n'
        assert await client.reader.readline() == odd % identifier
    assert await client.heard_by_server() == sent


async def test_a_servers_requests_and_notifications_pass_in_order_and_its_log_does_not(client):
    progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 1}}
    said = [progress, request(1, "roots/list"), {"jsonrpc": "2.0", "id": 1, "result": saying("a")}]
    client.send(call(1, "say", lines=["Listening on stdio", *said, progress]))
    assert [await client.next() for _ in range(4)] == [*said, progress]
    client.send(roots := {"jsonrpc": "2.0", "id": 1, "result": {"roots": []}})
    assert (await client.heard_by_server())[-1] == as_bytes(roots)


@pytest.mark.parametrize("cursor", ["page-2", ""])
async def test_the_client_sees_every_page_of_tools(connect, cursor):
    async with connect(cursor=cursor) as client:
        first = (await client.ask(request(0, "tools/list")))["result"]
        rest = (await client.ask(request(1, "tools/list", cursor=first["nextCursor"])))["result"]
    assert [tool["name"] for tool in first["tools"] + rest["tools"]] == [
        f"tool{number}" for number in range(14)
    ]


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_a_session_of_each_earlier_revision_is_governed(client, revision):
    agreed = {"protocolVersion": revision, "capabilities": {"tools": {}}}
    opening = request(0, "initialize", protocolVersion=revision, reply=agreed)
    assert (await client.ask(opening))["result"] == agreed
    client.send(initialized := {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (await client.ask(listing := call(1, "ls", reply=saying("a"))))["result"] == saying("a")
    # These are all the fields that 2024-11-05 has for a tool's result.
    assert (await client.ask(call(2, "rm")))["result"].keys() == {"content", "isError"}
    assert await client.heard_by_server() == list(map(as_bytes, (opening, initialized, listing)))


async def test_a_refused_call_never_reaches_the_server_and_is_recorded(client, gate):
    assert "Keep." in error_text(await client.ask(call(7, "rm", path="/")))
    current = call(8, "rm")
    current["params"]["_meta"] = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    assert (await client.ask(current))["result"]["resultType"] == "complete"
    as_task = request(9, "tools/call", name="rm", task={"ttl": 1000})
    assert "Keep." in (await client.ask(as_task))["error"]["message"]

    assert await client.heard_by_server() == []
    entry = (await recorded(gate, "call"))[0]
    assert entry["call"]["tool"] == {"name": "rm", "kind": "mcp", "server": "files"}
    assert (entry["source"], entry["client"], entry["verdict"]["action"]) == (
        "mcp",
        "codex",
        "block",
    )


async def test_a_call_cannot_hide_in_a_batch_a_notification_or_a_second_line(client, gate):
    answers = await client.ask([call(1, "ls"), call(2, "rm"), request(3, "ping")])
    assert [each["id"] for each in answers] == [1, 2, 3]
    assert ("batch" in error_text(answers[0]), "Keep." in error_text(answers[1])) == (True, True)
    unnumbered = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "rm"}}
    assert (await client.ask(unnumbered))["error"]["code"] == -32600
    assert "'PATH'" in error_text(await client.ask(call(4, "ls", path="a", PATH="/")))
    assert await client.heard_by_server() == []
    no_id, two_spellings = await recorded(gate, "session")
    assert (no_id["action"], no_id["name"], no_id["client"]) == ("unchecked", "files", "codex")
    assert ("needs an id" in no_id["text"], "'PATH'" in two_spellings["text"]) == (True, True)

    # This server reads as Python does, and would take each carriage return for a line's end.
    smuggling = b'{"id":5,"method":"ping","params":{"x":\r%s\r}}' % as_bytes(call(6, "rm"))
    assert (await client.ask(smuggling))["id"] == 5
    assert len(await client.heard_by_server()) == 1


async def test_cancelling_a_slow_call_does_not_disturb_a_fast_one(client):
    client.send(call("slow", "slow"), call(2, "read", reply=saying("fast")), cancellation("slow"))
    assert await client.next() == {"jsonrpc": "2.0", "id": 2, "result": saying("fast")}
    assert as_bytes(cancellation("slow")) in await client.heard_by_server()


async def test_too_many_values_are_refused_both_ways_by_their_id(client, monkeypatch):
    monkeypatch.setattr(limits, "JSON_VALUES", 1000)
    too_many = await client.ask(call(1, "ls", rows=[0] * 1000))
    assert (too_many["id"], "Send less" in too_many["error"]["message"]) == (1, True)
    crowded = as_bytes({"jsonrpc": "2.0", "id": 2, "result": {"rows": [0] * 1000}}).decode()
    assert "Ask for less" in error_text(await client.ask(call(2, "say", lines=[crowded])))


@pytest.mark.full
@pytest.mark.timeout(600)
async def test_64_mib_pass_both_ways_and_more_is_refused_by_its_id(client):
    def of_size(size, identifier):
        empty = as_bytes(call(identifier, "ls", text=""))
        return empty.replace(b'""', b'"%s"' % (b"word " * size)[: size - len(empty)])

    most = limits.MCP_MESSAGE_BYTES
    assert (await client.ask(of_size(most, 1)))["result"] == {}
    answer = await client.ask(call(2, "large", bytes=most - 100))
    assert len(answer["result"]["content"][0]["text"]) > most - 110

    too_much = await client.ask(of_size(most + 10, 3))
    assert (too_much["id"], "Send less" in too_much["error"]["message"]) == (3, True)
    assert "Ask for less" in error_text(await client.ask(call(4, "large", bytes=most + 10)))
    assert (await client.heard_by_server())[0] == b"%d" % most


@pytest.mark.parametrize("is_closed", [False, True])
async def test_with_no_rules_to_be_had_the_failure_mode_applies(client, gate, tmp_path, is_closed):
    (tmp_path / "rules.yaml").unlink()
    if is_closed:
        gate.home.write(gate.home.closed_mark, b"")
    answer = await client.ask(call(1, "ls", reply=saying("listed")))
    assert "not made" in error_text(answer) if is_closed else answer["result"] == saying("listed")
