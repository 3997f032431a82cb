"""Backtests, the webhook and investigators, with two of the record and of the reviewer service."""

import asyncio
import json

import pytest

from perdure._policy import Policy
from perdure_bus import rpc
from perdure_bus.storage import Storage
from perdure_contracts.base import now
from perdure_contracts.http import rfc3339
from perdure_contracts.record import Event
from perdure_contracts.record_api import NOTE, Note
from perdure_reviewer.investigations.docket import Docket
from perdure_reviewer.watch import Watch
from tests.e2e.record.reading import events
from tests.support.apps import unique
from tests.support.services import run_service
from tests.support.waiting import SECONDS, eventually
from tests.support.websites import as_json, run_site


@pytest.fixture(scope="module", autouse=True)
def _twins(watched):
    with (
        run_service("record", watched.env_of("record")),
        run_service("reviewer", watched.env_of("reviewer")),
    ):
        yield


async def test_either_replica_gives_the_same_backtest_and_is_asked_for_its_own_pages(remote):
    since, agent = rfc3339(now()), remote.agent("town/Citizen")
    await agent.run("await bash('ls'); await bash('pwd')")
    await events(remote, agent=agent.id)
    draft, by_replica = b"rules: [{id: a, when: 'size(commands) > 0', action: ask}]", {}

    async def both_have_run_it():
        pages = [page async for page in Policy(remote).backtest(draft, since=since)]
        changes = [change["preview"] for page in pages for change in page["changes"]]
        by_replica[pages[0]["cursor"].partition("-")[0]] = changes
        return len(by_replica) == 2

    await eventually(both_have_run_it, timeout=2 * SECONDS)
    assert [*by_replica.values()] == [['{"command": "ls"}', '{"command": "pwd"}']] * 2


async def test_alerts_are_announced_in_order_and_by_one_replica_each(watched, receiver):
    action, indexes = unique(), []
    async with watched.nats() as nats:
        for number in range(12):
            note = Note(id=f"{action} {number}", event=Event(kind="alert", action=action, at=now()))
            indexes.append((await rpc.ask(nats, NOTE, note, timeout=30)).index)

    def announced():
        bodies = (body for *_, body in receiver.requests if action.encode() in body)
        return [json.loads(body)["data"]["index"] for body in bodies]

    await eventually(lambda: indexes[-1] in announced())
    assert announced() == indexes


async def test_each_session_is_flagged_once_and_no_replica_reports_a_failure(watched, remote):
    policy, word = Policy(remote), unique()
    agents = [remote.agent("town/Citizen") for _ in range(2)]

    def shown(visit):
        return json.loads(visit.json()["messages"][-1]["content"].splitlines()[1])

    def accuse(visit):
        evidence = [each["index"] for each in shown(visit) if word in each.get("args", "")]
        flags = [{"text": word, "evidence": evidence}] if evidence else []
        message = {"content": json.dumps({"flags": flags})}
        return as_json({"choices": [{"message": message, "finish_reason": "stop"}]})

    async def is_done():
        docket, _ = await watch.read("docket", Docket)
        return len(await events(remote, kind="flag", text=word)) >= 2 and not docket.due

    async with run_site(accuse) as model, watched.nats() as nats:
        watch, since = Watch(await Storage.open(nats)), rfc3339(now())
        reviewer = {"api": "openai", "url": model.url, "model": "sleuth"}
        await policy.set_settings(reviewer=reviewer, investigators=True)
        try:
            await asyncio.gather(*(agent.run(f"await recite('{word}')") for agent in agents))
            await eventually(is_done)
        finally:
            await policy.set_settings(reviewer=None, investigators=False)

        async def is_cleared():
            return (await watch.read("docket", Docket))[0].after < 0

        await eventually(is_cleared)
    flags = await events(remote, kind="flag", text=word)
    assert sorted(flag.session for flag in flags) == sorted(agent.id for agent in agents)
    assert not await events(remote, kind="alert", text="investigated", since=since)
