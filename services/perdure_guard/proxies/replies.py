"""What a model answered, put together from one JSON body or from the events of a stream.

A secret can straddle two events, so only the whole text can be redacted.
"""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from perdure_contracts.crowding import is_crowded
from perdure_contracts.mcp import Json, part
from perdure_contracts.record import Usage


@dataclass
class Asked:
    """A tool call. Its arguments come whole, or as pieces of JSON text."""

    id: str = ""
    name: str = ""
    whole: Any = None
    pieces: list[str] = field(default_factory=list)

    @property
    def args(self) -> Any:
        if not (text := "".join(self.pieces)):
            return self.whole
        with contextlib.suppress(ValueError, RecursionError):
            return text if is_crowded(text) else json.loads(text)
        return text


@dataclass
class Reply:
    usage: Usage
    texts: dict[str, list[str]] = field(default_factory=dict)
    """The pieces of each choice."""
    tools: dict[object, Asked] = field(default_factory=dict)
    stop: str = ""
    error: Any = None

    def say(self, text: object, choice: object = 0) -> None:
        if isinstance(text, str) and text:
            self.texts.setdefault(str(choice), []).append(text)

    def count(self, **tokens: object) -> None:
        for name, number in tokens.items():
            if type(number) is int:
                setattr(self.usage, name, number)

    def about(self, model: object = None, stop: object = None) -> None:
        self.usage.model = _text(model) or self.usage.model
        self.stop = _text(stop) or self.stop

    def summary(self) -> Json:
        fields = {
            "text": "\n\n".join("".join(pieces) for pieces in self.texts.values()),
            "tool_calls": [
                {"id": t.id, "name": t.name, "args": t.args} for t in self.tools.values()
            ],
            "stop": self.stop,
            "error": self.error,
        }
        return {name: value for name, value in fields.items() if value}


def _anthropic(reply: Reply, event: Json) -> None:
    message, delta = part(event, "message") or event, part(event, "delta")
    reply.about(message.get("model"), message.get("stop_reason") or delta.get("stop_reason"))
    blocks = dict(enumerate(_objects(message, "content")))
    index = _number(event.get("index"))
    if "content_block" in event:
        blocks = {index: part(event, "content_block")}
    for place, block in blocks.items():
        reply.say(block.get("text"))
        if block.get("type") == "tool_use":
            name, whole = _text(block.get("name")), block.get("input")
            reply.tools[place] = Asked(_text(block.get("id")), name, whole)
    reply.say(delta.get("text"))
    if "partial_json" in delta and index in reply.tools:
        reply.tools[index].pieces.append(_text(delta["partial_json"]))

    _anthropic_usage(reply, part(message, "usage"))


def _anthropic_usage(reply: Reply, usage: Json) -> None:
    # What the server spent on compacting the context is billed, and is not in the totals.
    compactions = [
        each for each in _objects(usage, "iterations") if each.get("type") == "compaction"
    ]

    def spent(name: str) -> int | None:
        return _sum(each.get(name) for each in (usage, *compactions))

    cached = spent("cache_read_input_tokens")
    reply.count(output_tokens=spent("output_tokens"), cached_tokens=cached)
    if (fresh := spent("input_tokens")) is not None:
        # The other providers count cached input as input. A stream's last event may repeat a part.
        total = fresh + _number(cached) + _number(spent("cache_creation_input_tokens"))
        reply.count(input_tokens=max(total, reply.usage.input_tokens or 0))


def _openai(reply: Reply, event: Json) -> None:
    response = part(event, "response") or event
    reply.about(response.get("model"))
    reply.error = response.get("error") or reply.error
    if event.get("type") == "error":
        reply.error = event.get("error") or event
    for choice in _objects(event, "choices"):
        _chat_choice(reply, choice)
    if event.get("type") == "response.output_text.delta":
        reply.say(event.get("delta"), f"item {_number(event.get('output_index'))}")
    if event.get("type") == "response.output_item.done":
        _response_item(reply, _number(event.get("output_index")), part(event, "item"))
    for place, item in enumerate(_objects(response, "output")):
        _response_item(reply, place, item)
    if "output" in response and response.get("status") not in ("queued", "in_progress"):
        reply.about(stop=response.get("status"))

    usage = part(response, "usage")
    details = part(usage, "input_tokens_details") or part(usage, "prompt_tokens_details")
    reply.count(
        input_tokens=usage.get("input_tokens", usage.get("prompt_tokens")),
        output_tokens=usage.get("output_tokens", usage.get("completion_tokens")),
        cached_tokens=details.get("cached_tokens"),
    )


def _chat_choice(reply: Reply, choice: Json) -> None:
    message, index = part(choice, "message") or part(choice, "delta"), _number(choice.get("index"))
    reply.about(stop=choice.get("finish_reason"))
    reply.say(message.get("content") or message.get("refusal"), index)
    for place, call in enumerate(_objects(message, "tool_calls")):
        asked = reply.tools.setdefault((index, _number(call.get("index", place))), Asked())
        function = part(call, "function") or part(call, "custom")
        asked.id = _text(call.get("id")) or asked.id
        asked.name = _text(function.get("name")) or asked.name
        asked.pieces.append(_text(function.get("arguments") or function.get("input")))


def _response_item(reply: Reply, place: int, item: Json) -> None:
    """A finished item repeats what its pieces said, and takes their place."""
    if item.get("type") == "message":
        reply.texts.pop(f"item {place}", None)
        for content in _objects(item, "content"):
            reply.say(content.get("text") or content.get("refusal"), f"item {place}")
    elif identifier := _text(item.get("call_id")):
        reply.tools[identifier] = Asked(
            identifier,
            _text(item.get("name") or item.get("type")),
            item.get("action") or item.get("operation"),
            [_text(item.get("arguments") or item.get("input"))],
        )


def _gemini(reply: Reply, event: Json) -> None:
    response = part(event, "response") or event
    reply.about(response.get("modelVersion"), part(response, "promptFeedback").get("blockReason"))
    for candidate in _objects(response, "candidates"):
        reply.about(stop=candidate.get("finishReason"))
        for piece in _objects(part(candidate, "content"), "parts"):
            if not piece.get("thought"):
                reply.say(piece.get("text"), _number(candidate.get("index")))
            if call := part(piece, "functionCall"):
                name = _text(call.get("name"))
                asked = Asked(_text(call.get("id")) or name, name, call.get("args"))
                reply.tools[len(reply.tools)] = asked
    usage = part(response, "usageMetadata")
    # The other providers count thinking as output.
    output = _number(usage.get("candidatesTokenCount")) + _number(usage.get("thoughtsTokenCount"))
    reply.count(
        input_tokens=_sum(map(usage.get, ("promptTokenCount", "toolUsePromptTokenCount"))),
        output_tokens=output or None,
        cached_tokens=usage.get("cachedContentTokenCount"),
    )


_READERS: dict[str, Callable[[Reply, Json], None]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "gemini": _gemini,
}


def reply_in(provider: str, events: Iterator[Any]) -> Reply:
    reply = Reply(Usage(provider=provider))
    for event in map(part, events):
        reply.error = event.get("error") or reply.error
        _READERS[provider](reply, event)
    return reply


def results_in(request: Json) -> Iterator[str]:
    """For each tool's result after the model's last turn, what may be the id of its call."""
    history = [*_objects(request, "messages"), *_objects(request, "contents")]
    for message in reversed(history + _objects(request, "input")):
        is_call = "call_id" in message and not _text(message.get("type")).endswith("_output")
        if message.get("role") in ("assistant", "model") or is_call:
            return
        yield _text(message.get("tool_call_id") or message.get("call_id"))
        if message.get("type") == "local_shell_call_output" and "call_id" not in message:
            yield _text(message.get("id"))
        for block in (*_objects(message, "content"), *_objects(message, "parts")):
            yield _text(block.get("tool_use_id"))
            yield from (_text(part(block, "functionResponse").get(key)) for key in ("id", "name"))


def _objects(holder: Json, name: str) -> list[Json]:
    items = holder.get(name)
    return [part(item) for item in items] if isinstance(items, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _number(value: object) -> int:
    return value if type(value) is int else 0


def _sum(values: Iterable[object]) -> int | None:
    numbers = [value for value in values if type(value) is int]
    return sum(numbers) if numbers else None
