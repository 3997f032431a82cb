"""Resuming an agent, which only has it replay again, and finding out how that went."""

import asyncio
import shlex
from typing import TYPE_CHECKING

from perdure.errors import RequestError
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

if TYPE_CHECKING:
    from perdure._api import Api, Document


async def resume(api: "Api", agent: str) -> str:
    """What to tell of an agent that goes on. It raises for one that has stopped again."""
    await api.resume(agent)
    try:
        found = await _after_replay(api, agent)
    except (RequestError, TimeoutError) as error:
        if isinstance(error, RequestError) and error.code == Code.HALTED:
            raise Refusal(Code.HALTED, f"Resuming did not help. {error}") from None
        return (
            f"{agent} was told to resume, and it is not yet known whether it goes on. "
            f"To see, run: perdure agent show {shlex.quote(agent)}"
        )
    if found["status"] == "parked":
        raise Refusal(
            Code.HALTED,
            f"Resuming did not help. {agent} is parked again. {found['reason']}\n"
            "`perdure agent update` it to mended code and resume it, or undo the invocation with "
            "`perdure agent revert`.",
        )
    return f"{agent} is resumed, and is {found['status']}."


async def _after_replay(api: "Api", agent: str) -> "Document":
    # Its files are rebuilt by a replay, so a look at them waits for one, and leaves no entry.
    await api.list_files(agent)
    async with asyncio.timeout(limits.REQUEST_SECONDS):  # The index may be away.
        return await api.show_agent(agent)
