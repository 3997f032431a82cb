import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from perdure_bus.logstore import Superseded
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal
from perdure_executor.journal import Journal
from perdure_executor.resident import Resident
from perdure_executor.residents import Residents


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


@pytest.mark.parametrize(("still_owned", "raised"), [(True, FileNotFoundError), (False, Refusal)])
async def test_a_request_that_fails_after_its_shard_has_moved_is_for_the_next_owner(
    still_owned, raised
):
    storage = Mock(logs=Mock(newest=AsyncMock(return_value=None)))
    owns = Mock(side_effect=[True, True, still_owned])
    residents = Residents(SimpleNamespace(id="e", storage=storage, loading=asyncio.Lock()), owns)
    with pytest.raises(raised):
        async with residents.visit(AgentId("app", "Type", "name")) as resident:
            raise FileNotFoundError
    resident.end("is done")
    await asyncio.wait([resident.task])
