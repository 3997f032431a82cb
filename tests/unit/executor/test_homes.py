"""Which worker an agent with files gets. The workers are stand-ins."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from perdure_contracts import limits
from perdure_contracts.files import Change
from perdure_executor.workers.homes import Homes
from perdure_executor.workers.pool import Purpose
from tests.support.waiting import eventually

PURPOSE = Purpose(Mock(), "agents", "Writer")


@pytest.fixture
def pool():
    def start(*_, **__):
        pool.started.append(Mock(alive=True))
        return pool.started[-1]

    pool = Mock(dedicate=AsyncMock(side_effect=start), started=[])
    return pool


async def with_a_spare(pool):
    (homes := Homes(pool, Mock())).prepare(PURPOSE)
    await eventually(lambda: pool.started)
    await asyncio.sleep(0)
    return homes


async def test_a_spare_serves_one_agent_only(pool):
    homes = await with_a_spare(pool)
    assert [(await homes.take(PURPOSE, [])).worker for _ in range(2)] == pool.started


@pytest.mark.parametrize(
    ("purpose", "changes"),
    [(PURPOSE, [Mock(Change)]), (PURPOSE._replace(cards=("granted",)), [])],
    ids=["a snapshot's files", "other cards"],
)
async def test_a_spare_serves_no_agent_that_needs_other_rules(pool, purpose, changes):
    homes = await with_a_spare(pool)
    assert (await homes.take(purpose, changes)).worker is not pool.started[0]


async def test_a_spare_that_has_died_is_passed_over(pool):
    homes = await with_a_spare(pool)
    pool.started[0].alive = False
    assert (await homes.take(PURPOSE, [])).worker.alive
    pool.release.assert_called_once_with(pool.started[0])


async def test_a_spare_that_nobody_takes_is_ended(pool, monkeypatch):
    monkeypatch.setattr(limits, "WORKER_IDLE_SECONDS", 0.01)
    await with_a_spare(pool)
    await eventually(lambda: pool.release.called)
