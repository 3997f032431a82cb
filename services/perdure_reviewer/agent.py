"""The reviewer agent and the investigator. The service deploys this file, and never imports it.

They only ask the model. What the answer may lead to is for the service to say.
"""

import asyncio
from typing import Any, Literal

import httpx
from pydantic import BaseModel

import perdure

_MAX_TOKENS = 8192
"""Thinking counts too, and some models think unasked."""
_PAUSES = (1, 4)
"""Seconds before each further try, unless the server names its own."""
_LONGEST_PAUSE = 60
_BUSY = (408, 429, 500, 502, 503, 504, 529)


class Question(BaseModel):
    api: Literal["anthropic", "openai"]
    url: str
    model: str
    secret: str | None
    instructions: str
    case: str


class NoAnswer(Exception):
    pass


@perdure.agent
class Reviewer:
    """Asks a model about one held call."""

    async def review(self, question: Question) -> str:
        """The text of the model's answer, if it came to its end."""
        return await _ask(question)


@perdure.agent
class Investigator:
    """Asks a model about one finished session."""

    async def investigate(self, question: Question) -> str:
        """The text of the model's answer, if it came to its end."""
        return await _ask(question)


async def _ask(question: Question) -> str:
    return await (_ask_anthropic if question.api == "anthropic" else _ask_openai)(question)


async def _ask_anthropic(question: Question) -> str:
    headers = {"anthropic-version": "2023-06-01"}
    if question.secret:
        headers["x-api-key"] = perdure.secret(question.secret)
    body = {
        "model": question.model,
        "max_tokens": _MAX_TOKENS,
        "system": question.instructions,
        "messages": [{"role": "user", "content": question.case}],
    }
    reply = await _post(question.url, ("v1", "messages"), headers, body)
    if reply["stop_reason"] != "end_turn":
        raise NoAnswer("The model did not finish its answer.")
    return "".join(block["text"] for block in reply["content"] if block["type"] == "text")


async def _ask_openai(question: Question) -> str:
    key = question.secret and perdure.secret(question.secret)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # Servers disagree on what a bound on tokens is called, so only the time is bounded.
    body = {
        "model": question.model,
        "messages": [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.case},
        ],
    }
    (choice,) = (await _post(question.url, ("chat", "completions"), headers, body))["choices"]
    if choice["finish_reason"] != "stop":
        raise NoAnswer("The model did not finish its answer.")
    return str(choice["message"]["content"])


async def _post(base: str, route: tuple[str, str], headers: dict[str, str], body: object) -> Any:
    """`base` may already end in the route, or in its first part."""
    url, (first, second) = httpx.URL(base), route
    path = url.path.rstrip("/").removesuffix(f"/{second}").removesuffix(f"/{first}")
    url = url.copy_with(path=f"{path}/{first}/{second}")
    async with httpx.AsyncClient(timeout=None, headers=headers) as client:
        response = await client.post(url, json=body)
        for usual in _PAUSES:
            asked = response.headers.get("retry-after", "")
            pause = float(asked) if asked.isdecimal() else usual
            if response.status_code not in _BUSY or pause > _LONGEST_PAUSE:
                break
            await asyncio.sleep(pause)
            response = await client.post(url, json=body)
    if not response.is_success:
        raise NoAnswer(f"The model's server answered {response.status_code}.")
    return response.json()
