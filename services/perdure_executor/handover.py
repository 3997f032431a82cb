"""Moving an agent between two living executors, so that none of its calls runs twice.

The old owner lets the calls in flight finish and begins no others, and the new one waits for it.
This is a courtesy. If either side fails at it, the move is the same as after a crash.
"""

import asyncio
import contextlib
import logging

from perdure_contracts import executor_api as api
from perdure_contracts.problems import Refusal
from perdure_executor.driver import Driver
from perdure_executor.journal import Journal
from perdure_executor.node import Node

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 1


async def give(driver: Driver) -> None:
    journal, seconds = driver.journal, driver.node.settings.drain_seconds
    try:
        async with asyncio.timeout(seconds):
            await driver.wind_down()
    except TimeoutError:
        log.warning("%s is moved with calls in flight, after %g s", journal.agent, seconds)
    driver.calls.defer_untried()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_COMMIT_SECONDS):
            await journal.committed()


async def was_still_written(node: Node, journal: Journal) -> bool:
    """Wait for the earlier owner to let go, and say whether the log has to be read again."""
    writer, agent = journal.writer, journal.agent
    if writer is None or writer == node.id or not journal.state.calling:
        return False
    timeout = node.settings.drain_seconds + 2 * _COMMIT_SECONDS
    with contextlib.suppress(Refusal):  # It is dead, or will not let go.
        await node.roster.ask_one(writer, api.HANDOVER, api.AgentRequest(agent=str(agent)), timeout)
    return await node.storage.logs.last_sequence(agent) > journal.head.sequence
