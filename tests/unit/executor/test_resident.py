import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from perdure_bus.logstore import Superseded
from perdure_contracts.names import AgentId
from perdure_executor.journal import Journal
from perdure_executor.resident import Resident


async def test_a_copy_that_is_already_failing_can_be_handed_over():
    refused, unwinding, unwound = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def write():
        await refused.wait()
        raise Superseded

    async def slow_to_cancel():
        try:
            await asyncio.Future()
        finally:
            unwinding.set()
            await unwound.wait()

    journal = Journal(None, AgentId("app", "Type", "name"), "executor")
    journal.load, journal.write = AsyncMock(), write
    resident = Resident(SimpleNamespace(loading=asyncio.Lock()), journal)
    await resident.loaded()
    resident.driver = Mock(busy=True)
    resident.spawn(slow_to_cancel())
    await asyncio.sleep(0)
    refused.set()
    await unwinding.wait()

    resident.hand_over()
    assert resident.ended
    unwound.set()
    await asyncio.wait([resident.task])
