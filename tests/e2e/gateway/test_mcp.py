import contextlib

import httpx2
import jsonschema
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.e2e.gateway.mirroring import fresh_name

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


@contextlib.asynccontextmanager
async def official_client(stack, mode="auto"):
    headers = {"Authorization": f"Bearer {stack.token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        transport = streamable_http_client(f"{stack.url}/v1/mcp?app=mirror", http_client=http)
        async with mcp.Client(transport, mode=mode) as client:
            yield client


def call(tool, **arguments):
    params = {"name": f"mirror-Mirror-{tool}", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_the_official_client_lists_and_calls_agents(stack, web, mode, revision):
    arguments = {"agent": f"{fresh_name()}/é", "args": {"visit": {"day": "2027-01-02"}}}
    async with official_client(stack, mode) as client:
        assert client.protocol_version == revision
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        result = await client.call_tool("mirror-Mirror-invite", arguments)

    assert result.structured_content == {"result": {"day": "2027-01-02", "guests": 2}}
    assert all(name.startswith("mirror-") for name in tools)
    echo = tools["mirror-Mirror-echo"]
    assert echo.description == "Return the value.\n\nGives back what it is given."
    invite = jsonschema.Draft202012Validator(tools["mirror-Mirror-invite"].input_schema)
    assert invite.is_valid(arguments)
    assert not invite.is_valid({"agent": "a", "args": {"visit": {"guests": 1}}})
    assert not invite.is_valid({"agent": "a"})


def test_only_read_only_methods_are_hinted_as_such(web, desk):
    listed = web.post("/v1/mcp?app=desk", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    tools = listed.json()["result"]["tools"]
    assert [t["name"] for t in tools if t["annotations"]["readOnlyHint"]] == ["desk-Desk-read"]


def test_a_list_goes_on_from_its_cursor(web):
    def names(**params):
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params}
        answer = web.post("/v1/mcp?app=mirror", json=listing).json()
        return [tool["name"] for tool in answer["result"]["tools"]]

    first, *rest = names()
    assert names(cursor=first) == rest


def test_a_key_makes_a_repeated_call_run_once(web):
    name = fresh_name()
    keyed = call("count", agent=name, idempotency_key="once")
    batch = [keyed, keyed | {"id": 1}, call("count", agent=name) | {"id": 2}]
    answers = web.post("/v1/mcp", json=batch).json()
    counts = [(each["id"], each["result"]["structuredContent"]["result"][1]) for each in answers]
    assert counts == [(0, 1), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("crack", {"agent": "NAME", "args": {"message": "It broke."}}, "ValueError: It broke."),
        ("count", {"agent": "NAME", "args": {"by": "many"}}, "by"),
        ("count", {"agent": "NAME", "by": 2}, "by: Extra inputs"),
        ("count", {"agent": "NAME", "idempotency_key": ""}, "key"),
        ("count", {}, "agent: Field required"),
        ("cuont", {"agent": "NAME"}, "count"),
    ],
)
def test_what_goes_wrong_is_a_tool_error_that_a_model_can_act_on(web, tool, arguments, said):
    named = {key: fresh_name() if value == "NAME" else value for key, value in arguments.items()}
    result = web.post("/v1/mcp", json=call(tool, **named)).json()["result"]
    assert result["isError"]
    assert said in result["content"][0]["text"]


def test_a_viewer_may_not_call_and_the_log_names_who_did(web, agent):
    def call_as(role):
        holder = {"name": fresh_name(), "role": role}
        token = web.post("/v1/tokens", json=holder).json()["token"]
        request = call("count", agent=agent.rpartition("/")[2])
        answer = web.post("/v1/mcp", json=request, headers={"Authorization": f"Bearer {token}"})
        return holder["name"], answer.status_code

    assert call_as("viewer")[1] == 403
    operator, status = call_as("operator")
    entries = web.get(f"{agent}/oplog").json()["entries"]
    assert (status, [e["caller"] for e in entries if e["kind"] == "invoke"]) == (200, [operator])


def current(method, revision="2026-07-28"):
    params = {"_meta": {VERSION: revision, CAPABILITIES: {}}}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return {"json": body, "headers": {"Mcp-Method": method, "MCP-Protocol-Version": revision}}


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [
        ({"content": "{"}, 400, -32700),
        ({"json": []}, 400, -32600),
        ({"json": {"jsonrpc": "2.0", "method": "tools/call"}}, 400, -32600),
        ({"json": call("count"), "headers": {"Mcp-Name": "other"}}, 400, -32020),
        ({"json": current("tools/list")["json"]}, 400, -32020),
        (current("tools/list", "2099-01-01"), 400, -32022),
        (current("prompts/list"), 404, -32601),
        ({"json": {"jsonrpc": "2.0", "id": 1, "method": "prompts/list"}}, 200, -32601),
        ({"json": call("a b")}, 200, -32602),
        ({"json": call("echo") | {"method": "tools/list", "params": {"cursor": 7}}}, 200, -32602),
        ({"json": call("echo"), "headers": {"MCP-Protocol-Version": "1999-01-01"}}, 400, -32602),
        ({"json": call("echo"), "headers": {"MCP-Protocol-Version": "2026-07-28"}}, 400, -32602),
    ],
)
def test_a_request_that_breaks_the_protocol_gets_its_error(web, sent, status, code):
    answer = web.post("/v1/mcp", **sent)
    assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)


def test_another_sites_page_is_refused(web):
    sent = {"json": call("count", agent=fresh_name()), "headers": {"Origin": "http://a.example"}}
    assert web.post("/v1/mcp", **sent).status_code == 403
