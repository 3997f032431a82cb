"""One answer in each API's forms: it says `TEXT`, cut in two in a stream, and asks for a tool."""

import json

from tests.support.mcp.guarding import TOKEN

TEXT = f"Use {TOKEN} now."
HALVES = TEXT[:20], TEXT[20:]
ARGS = {"command": "ls"}
PIECES = '{"comm', 'and": "ls"}'


def as_events(events, *, named=False):
    names = (f"event: {event['type']}\n" if named else "" for event in events)
    return [f"{n}data: {json.dumps(e)}\n\n".encode() for n, e in zip(names, events, strict=True)]


def anthropic(streamed):
    usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 5}
    tool = {"type": "tool_use", "id": "call-1", "name": "shell", "input": ARGS}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m-1", "usage": usage}
    if not streamed:
        return message | {"content": [{"type": "text", "text": TEXT}, tool]}

    def block(index, start, kind, field, pieces):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for piece in pieces:
            delta = {"type": kind, field: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    begun = message | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [
        {"type": "message_start", "message": begun},
        *block(0, {"type": "text", "text": ""}, "text_delta", "text", HALVES),
        *block(1, tool | {"input": {}}, "input_json_delta", "partial_json", PIECES),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 5},
        },
        {"type": "message_stop"},
    ]
    return as_events(events, named=True)


def chat(streamed):
    cached = {"prompt_tokens_details": {"cached_tokens": 3}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5} | cached
    function = {"name": "shell", "arguments": json.dumps(ARGS)}
    tool = {"id": "call-1", "type": "function", "function": function}
    if not streamed:
        message = {"role": "assistant", "content": TEXT, "tool_calls": [tool]}
        return {"model": "m-1", "choices": [{"index": 0, "message": message}], "usage": usage}
    deltas = [
        *({"content": half} for half in HALVES),
        {"tool_calls": [tool | {"index": 0, "function": function | {"arguments": PIECES[0]}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": PIECES[1]}}]},
    ]
    events = [{"model": "m-1", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [*as_events([*events, {"choices": [], "usage": usage}]), b"data: [DONE]\n\n"]


def responses(streamed):
    usage = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 3}}
    output = [
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": TEXT}],
        },
        {
            "type": "function_call",
            "call_id": "call-1",
            "name": "shell",
            "arguments": "".join(PIECES),
        },
    ]
    response = {"id": "r", "model": "m-1", "status": "completed", "output": output, "usage": usage}
    if not streamed:
        return response
    events = [
        {"type": "response.created", "response": response | {"output": [], "usage": None}},
        *({"type": "response.output_text.delta", "output_index": 0, "delta": h} for h in HALVES),
        {"type": "response.output_item.done", "output_index": 1, "item": output[1]},
        {"type": "response.completed", "response": response},
    ]
    return as_events(events, named=True)


def gemini(streamed):
    usage = {
        "promptTokenCount": 10,
        "candidatesTokenCount": 4,
        "thoughtsTokenCount": 1,
        "cachedContentTokenCount": 3,
    }
    tool = {"functionCall": {"name": "shell", "args": ARGS}}

    def having(*parts):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}}]}

    if not streamed:
        return having({"text": TEXT}, tool) | {"usageMetadata": usage}
    return as_events(
        [*(having({"text": h}) for h in HALVES), having(tool) | {"usageMetadata": usage}]
    )
