"""Fits other libraries to a replayed agent, as the app imports them. An app calls nothing here.

A library acts differently only inside an agent, or for httpx in a tool's request with a secret.
"""

import functools

from perdure._integrations import _anyio, _frameworks, _httpx
from perdure._integrations._imports import after_import


@functools.cache
def install() -> None:
    after_import(
        {
            "httpx": _httpx.adapt,
            "httpx2": _httpx.adapt,
            "anyio._backends._asyncio": _anyio.adapt,
            "openai._base_client": _frameworks.find_platform_inline,
            "anthropic._base_client": _frameworks.find_platform_inline,
            "pydantic_ai._uuid": _frameworks.forget_last_uuid,
            "pydantic_ai.toolsets.function": _frameworks.adapt_toolsets,
            "agents.tool": _frameworks.tell_agents_sdk_of_denials,
            "agents.tracing.processors": _frameworks.export_no_traces,
        }
    )
