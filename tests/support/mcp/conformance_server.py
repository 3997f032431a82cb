"""A server made with the official package, with the fixtures that the conformance suite calls."""

import asyncio
import base64
import socket
import sys
import warnings
from typing import Annotated

import mcp_types as types
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.prompts.base import UserMessage
from pydantic import BaseModel, Field

server = MCPServer("fixtures", log_level="CRITICAL")

BYTES = bytes(range(256))
IMAGE = types.ImageContent(data=base64.b64encode(BYTES).decode(), mime_type="image/png")
AUDIO = types.AudioContent(data=IMAGE.data, mime_type="audio/wav")


def embedded(uri):
    contents = types.TextResourceContents(uri=uri, mime_type="text/plain", text="Some text.")
    return types.EmbeddedResource(resource=contents)


def constant(value):
    return lambda: value


TEXT = types.TextContent(text="Some text.")
for name, content in {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [TEXT, IMAGE, embedded("test://mixed-content-resource")],
}.items():
    server.add_tool(constant(types.CallToolResult(content=content)), name, description="Fixed.")


@server.tool(description="Fails.")
def test_error_handling() -> types.CallToolResult:
    return types.CallToolResult(content=[TEXT], is_error=True)


@server.tool(description="Logs three times.")
async def test_tool_with_logging(ctx: Context) -> str:
    for step in ("begun", "going", "done"):
        await ctx.info(step)
        await asyncio.sleep(0.05)
    return "Logged."


@server.tool(description="Reports three times.")
async def test_tool_with_progress(ctx: Context) -> str:
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Reported."


@server.tool(description="Asks the client's model.")
async def test_sampling(prompt: str, ctx: Context) -> str:
    asked = [types.SamplingMessage(role="user", content=types.TextContent(text=prompt))]
    answer = await ctx.session.create_message(
        asked, max_tokens=100, related_request_id=ctx.request_id
    )
    return f"LLM response: {answer.content.text}"


class Account(BaseModel):
    username: str
    email: str


@server.tool(description="Asks the user.")
async def test_elicitation(message: str, ctx: Context) -> str:
    return f"User response: {(await ctx.elicit(message, Account)).action}"


@server.tool(description="Has an argument that a header repeats.")
def test_custom_headers(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
) -> str:
    return region


def asking(key, field, kind, state=None):
    schema = {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}
    params = types.ElicitRequestFormParams(message=f"Give {field}.", requested_schema=schema)
    requests = {key: types.ElicitRequest(params=params)}
    return types.InputRequiredResult(input_requests=requests, request_state=state)


@server.tool(description="Needs one answer.")
def test_input_required_result_elicitation(ctx: Context) -> str | types.InputRequiredResult:
    if answer := (ctx.input_responses or {}).get("user_name"):
        return f"Hello, {answer.content['name']}!"
    return asking("user_name", "name", "string")


@server.tool(description="Needs one answer, and its state back.")
def test_input_required_result_request_state(ctx: Context) -> str | types.InputRequiredResult:
    return "state-ok" if ctx.request_state == "kept" else asking("confirm", "ok", "boolean", "kept")


@server.tool(description="Needs two answers in turn.")
def test_input_required_result_multi_round(ctx: Context) -> str | types.InputRequiredResult:
    rounds = {None: ("step1", "name", "string", "1"), "1": ("step2", "color", "string", "2")}
    return asking(*rounds[ctx.request_state]) if ctx.request_state in rounds else "Done."


server.resource("test://static-text", name="text", description="Text.")(constant("Some text."))
server.resource("test://static-binary", name="bytes", description="Bytes.", mime_type="image/png")(
    constant(BYTES)
)


@server.resource("test://template/{id}/data", description="Names its id.")
def templated(id: str) -> str:  # noqa: A002 - the suite's name for it
    return f"Data for {id}"


@server.prompt(description="Fixed.")
def test_simple_prompt() -> str:
    return "Some text."


@server.prompt(description="Repeats its arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    return f"{arg1} and {arg2}"


@server.prompt(description="Embeds a resource.")
def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
    return [UserMessage(embedded(resourceUri)), UserMessage("Read it.")]


@server.prompt(description="Has a picture.")
def test_prompt_with_image() -> list[UserMessage]:
    return [UserMessage(IMAGE), UserMessage("Look at it.")]


@server.completion()
async def complete(reference, argument, context):
    return types.Completion(values=["paris"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )
