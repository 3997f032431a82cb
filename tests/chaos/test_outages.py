"""The table "when X is down, then Y" of docs/guarantees.md, on one stack with three NATS nodes."""

import asyncio
import collections
import contextlib
import json
import signal

import httpx
import pytest

from perdure._holds import Holds
from perdure._policy import Policy
from perdure_bus.messages import from_leader
from perdure_bus.patience import Patience
from perdure_cli.stack.processes import kill_trees
from perdure_contracts import limits
from perdure_contracts.names import AgentId
from perdure_contracts.tokens import Role
from tests.e2e.record.reading import events
from tests.support.apps import APPS, assert_each_start_has_one_end, unique
from tests.support.holds import held
from tests.support.stack import stack_factory
from tests.support.waiting import SECONDS, eventually
from tests.support.websites import Answer, run_site

# One of the tool's calls is in flight when the outage begins, and the next must be logged in it.
TWO_CALLS = 'return [await report(port, "first"), await report(port, "second")]'
RULES = b"""
rules:
  - {id: fortunes, when: tool.name == "pay" && args.amount > 5000, action: block}
  - {id: payments, when: tool.name == "pay" && args.amount > 500, action: ask, wait: 2d}
"""
UNREAD = b"  - {id: unread, stage: result, when: result.injection_coverage < 1, action: flag}"


@pytest.fixture(scope="module")
def stack():
    settings = {"PERDURE_ARCHIVE_SECONDS": "0.5", "PERDURE_ARCHIVE_ENTRIES": "1"}
    with stack_factory() as new_stack:
        stack = new_stack(2, settings, nats_nodes=3)
        stack.cli("deploy", APPS / "town")
        yield stack


@pytest.fixture
async def web(stack):
    """Unlike `remote`, it never tries again."""
    headers = {"Authorization": f"Bearer {stack.token}"}
    options = {"headers": headers, "timeout": SECONDS, "trust_env": False}
    async with httpx.AsyncClient(base_url=f"{stack.url}/v1", **options) as client:
        yield client


class Errand:
    """An invocation of `TWO_CALLS`."""

    def __init__(self, agent, outside, key):
        self.agent, self.outside, self.key = agent, outside, key
        self.id = AgentId.parse(agent.id)
        self.path = f"/apps/town/agents/Citizen/{self.id.name}"

    async def goes_on(self):
        self.outside.release()
        await self.outside.seen("second")

    async def finishes(self):
        """With each effect under one key, however often it was tried, and a whole log."""
        self.outside.release()
        assert len(await self.agent.result(self.key)) == 2
        assert [len(set(self.outside.keys(what))) for what in ("first", "second")] == [1, 1]
        log = await self.agent.log()
        assert_each_start_has_one_end(log)
        assert [entry["tool"] for entry in log if entry["kind"] == "start"] == ["report"] * 2
        assert (await self.agent.api.check_chain(self.agent.id))["ok"]


@pytest.fixture
async def errand(remote, outside):
    agent = remote.agent("town/Citizen")
    outside.hold("first")
    key = await agent.begin(TWO_CALLS, outside.port)
    await outside.seen("first")
    return Errand(agent, outside, key)


def processes(stack, role):
    return [process for process in stack.status().processes if process.role == role]


@contextlib.asynccontextmanager
async def down(stack, victims, *, frozen=False):
    """The supervisor is held still, so that they stay down until the block ends."""
    still = processes(stack, "supervisor")
    try:
        still[0].send(signal.SIGSTOP)
        if frozen:
            still += victims
            for victim in victims:
                victim.send(signal.SIGSTOP)
        else:
            kill_trees(victims)
        yield
    finally:
        for process in still:
            process.send(signal.SIGCONT)
        await eventually(lambda: stack.status().ready, "the stack to be whole again")


async def stream_info(storage, stream):
    async def ask():
        return from_leader(await storage.jetstream.stream_info(stream))

    return await Patience(SECONDS)(ask)


async def nodes_by_rank(stack, storage, agent):
    """The leader of the agent's stream comes first. All have caught up, so any one may go."""
    stream = storage.layout.stream_of(agent.shard)

    async def leader():
        cluster = (await stream_info(storage, stream)).cluster
        return all(replica.current for replica in cluster.replicas) and cluster.leader

    nodes = processes(stack, "nats")
    first = nodes.pop(int((await eventually(leader)).removeprefix("nats-")) - 1)
    return [first, *nodes]


def assert_unavailable(response):
    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
    assert response.headers["Retry-After"]


# With nothing down


async def test_every_stream_has_three_replicas_and_the_home_keeps_its_nodes(stack, storage):
    assert {info.config.num_replicas for info in await storage.jetstream.streams_info()} == {3}
    shown = json.loads(stack.cli("status", "--json").stdout)["processes"]
    assert [process["role"] for process in shown].count("nats") == 3
    refused = stack.cli("up", "--detach", "--nats-nodes", "1", check=False)
    assert (refused.returncode, "made with --nats-nodes 3" in refused.stderr) == (1, True)


async def test_large_values_and_snapshots_are_read_back_after_a_trim(remote, storage):
    diarist, large = remote.agent("town/Diarist"), unique() * (limits.FRAME_BYTES // 5)
    assert await diarist.call("keep", key="large", value=large) == [large]
    for number in range(7):
        await diarist.run(f"self.kept.append({number})")
    agent = AgentId.parse(diarist.id)
    stream = storage.layout.stream_of(agent.shard)

    async def is_trimmed():
        end = (await storage.archive.shelf(agent)).end
        oldest = await storage.messages.next(stream, agent.subject, 0)
        return 0 < end.sequence < oldest.sequence

    await eventually(is_trimmed)
    await diarist.reload()
    assert await diarist.call("look") == [large, *range(7)]
    assert await diarist.call("keep", key="large", value=large) == [large]
    assert len(await diarist.log("finish")) == 8


async def test_a_new_secret_holds_from_the_next_request(remote):
    await remote.deploy_app("surfer")
    surfer = remote.agent("surfer/Surfer")
    options = {"headers": {"Key": "perdure-secret~token~"}}
    async with run_site(lambda _: Answer(b"")) as site:
        for value in (unique(), unique()):
            await remote.set_secret("token", value, [site.host])
            await surfer.call("request", url=site.url, options=options)
            assert site.visits[-1].headers["key"] == value


async def test_a_token_works_once_it_is_issued_and_no_longer_once_it_is_revoked(remote, web):
    for name in (unique() for _ in range(5)):
        issued = await remote.create_token(name, Role.ADMIN)
        bearer = {"Authorization": f"Bearer {issued['token']}"}
        assert (await web.get("/apps", headers=bearer)).status_code == 200
        await remote.revoke_token(name)
        assert (await web.get("/apps", headers=bearer)).status_code == 401


async def test_a_former_leaders_word_that_a_frame_or_a_blob_is_missing_is_not_taken(
    remote, storage, monkeypatch
):
    # The moment in which a thawed leader still answers cannot be had at will.
    async def at_first_behind(stream, query):
        asked[place := (stream, str(query))] += 1
        return await from_the_leader(stream, query) if asked[place] > 1 else None

    await (citizen := remote.agent("town/Citizen")).call("keep", value=1)
    agent, blob = AgentId.parse(citizen.id), await storage.blobs.put(b"kept")
    last, lineage = await storage.logs.last_sequence(agent), await storage.logs.lineage(agent)
    asked, from_the_leader = collections.Counter(), storage.messages._from_leader
    monkeypatch.setattr(storage.messages, "_from_leader", at_first_behind)
    assert await storage.logs.lineage(agent, last) == lineage
    assert await storage.blobs.get(blob) == b"kept"


# The table


async def test_without_the_gateway_agents_go_on_and_the_client_waits(stack, errand):
    async with down(stack, processes(stack, "gateway")):
        waiting = asyncio.create_task(errand.agent.result(errand.key))
        await errand.goes_on()
        assert not waiting.done()
    assert await waiting == [1, 1]
    await errand.finishes()


async def test_without_one_executor_another_resumes_its_work_unasked(stack, errand, outside):
    owner = (await errand.agent.log("claim"))[-1]["executor"]
    victims = [
        process
        for number, process in enumerate(processes(stack, "executor"), 1)
        if f"This is {owner}." in (stack.home / "logs" / f"executor-{number}.log").read_text()
    ]
    async with down(stack, victims):
        await outside.seen("first", 2)
        await errand.finishes()
    assert (await errand.agent.log("claim"))[-1]["executor"] != owner


async def test_without_any_executor_logs_are_read_and_work_waits(stack, errand, outside, web):
    async with down(stack, processes(stack, "executor")):
        assert [entry["tool"] for entry in await errand.agent.log("start")] == ["report"]
        assert await errand.agent.status() == "running"
        assert_unavailable(await web.get("/secrets"))
        queued = asyncio.create_task(errand.agent.call("keep", value=1))
    await outside.seen("first", 2)
    await errand.finishes()
    assert await queued == [1]


async def test_without_the_oplog_service_agents_run_and_cannot_be_looked_up(stack, errand, web):
    async with down(stack, processes(stack, "oplog")):
        await errand.goes_on()
        assert await errand.agent.call("keep", value=1) == [1]
        assert_unavailable(await web.get(f"{errand.path}/oplog"))
        assert_unavailable(await web.get(errand.path))
    assert (await errand.agent.api.show_agent(errand.agent.id))["invocations"] == 2
    await errand.finishes()


async def test_without_postgresql_agents_run_and_their_logs_are_read(stack, errand, web):
    async with down(stack, processes(stack, "postgres")):
        await errand.finishes()
        assert await errand.agent.call("keep", value=1) == [1]
        assert_unavailable(await web.get(errand.path))
    assert (await errand.agent.api.show_agent(errand.agent.id))["invocations"] == 2


async def test_without_the_policy_service_rules_hold_and_cannot_be_changed(
    stack, remote, errand, outside, web
):
    await Policy(remote).apply(RULES)
    async with down(stack, processes(stack, "policy")):
        await errand.finishes()
        answer = await errand.agent.run("await pay(port, 'fortune', 9000)", outside.port)
        assert "rules: fortunes" in answer
        assert_unavailable(await web.post("/rules/rollback", params={"to": 1}))
    assert not outside.keys("fortune")
    assert (await Policy(remote).rules())["text"] == RULES.decode()


async def test_without_the_reviewer_service_held_calls_wait_and_others_go_on(
    stack, remote, errand, outside, web
):
    await Policy(remote).apply(RULES)
    payer = remote.agent("town/Citizen")
    async with down(stack, processes(stack, "reviewer")):
        key = await payer.begin("return await pay(port, 'payment', 900)", outside.port)
        await payer.logged("wait")
        await errand.finishes()
        assert_unavailable(await web.get("/holds"))
    hold = await held(payer)
    assert not outside.keys("payment")
    await Holds(remote).decide(hold, "approve", "")
    assert await payer.result(key) == 1


async def test_without_the_record_service_agents_run_and_are_recorded_later(
    stack, remote, errand, web
):
    async with down(stack, processes(stack, "record")):
        await errand.finishes()
        assert_unavailable(await web.get("/record/entries"))
    calls = await events(remote, agent=errand.agent.id, kind="call")
    assert [event.call.args["what"] for event in calls] == ["first", "second"]


async def test_without_the_redaction_service_results_are_judged_unscored(
    stack, remote, errand, web
):
    policy = Policy(remote)
    await policy.apply(RULES + UNREAD)
    await policy.set_settings(injection_score=True)
    try:
        async with down(stack, processes(stack, "redaction")):
            await errand.finishes()
            assert_unavailable(await web.post("/models/names", json={"text": "Ada"}))
    finally:
        await policy.set_settings(injection_score=False)
        await policy.apply(RULES)
    verdict = (await errand.agent.log("verdict"))[-1]["verdict"]
    assert (verdict["rules"], verdict["injection_coverage"]) == (["unread"], 0)


@pytest.mark.parametrize("frozen", [False, True], ids=["killed", "frozen"])
async def test_without_one_nats_node_everything_goes_on(stack, storage, remote, errand, frozen):
    async def follow():
        async with contextlib.aclosing(remote.oplog(errand.agent.id, follow=True)) as entries:
            async for entry in entries:
                followed.append(entry)
                if entry["kind"] == "finish":
                    return

    leader, *_ = await nodes_by_rank(stack, storage, errand.id)
    services = stack.pids("executor"), stack.pids("gateway"), stack.pids("oplog")
    followed, large = [], unique() * limits.INLINE_BYTES
    following = asyncio.create_task(follow())
    await eventually(lambda: followed)
    async with down(stack, [leader], frozen=frozen):
        kept, *_ = await asyncio.gather(
            remote.agent("town/Citizen").call("keep", value=large),
            remote.agent("town/Visitor").run('await report(port, "x")', errand.outside.port),
            # Only the consumer that follows the log can wake an agent.
            remote.agent("town/Citizen").run("await asyncio.sleep(2)"),
            errand.finishes(),
            following,
        )
        assert kept == [large]
        assert followed == (await errand.agent.log())[: len(followed)]
    assert services == (stack.pids("executor"), stack.pids("gateway"), stack.pids("oplog"))


async def test_without_two_nats_nodes_no_effect_starts_and_nothing_is_lost(
    stack, nats, storage, errand, outside, web
):
    # The leader is the one that is left, and still takes itself for the leader.
    _, *followers = await nodes_by_rank(stack, storage, errand.id)
    appends = await nats.subscribe(errand.id.subject)
    async with down(stack, followers):
        outside.release()
        # The call's End waits for the policy to be confirmed. This needs nothing but an append.
        sending = asyncio.create_task(errand.agent.send("keep", value=1))
        await eventually(lambda: appends.pending_msgs >= 2, "a frame to be sent again")
        assert_unavailable(await web.post("/tokens", json={"name": unique(), "role": "admin"}))
        assert not outside.keys("second")
        assert not sending.done()
    await errand.finishes()
    assert await errand.agent.result(await sending) == [1]


async def test_without_any_nats_node_requests_are_refused_and_nothing_is_lost(
    stack, remote, errand, outside, web
):
    saver = remote.agent("town/Citizen")
    await saver.call("keep", value="acknowledged")
    async with down(stack, processes(stack, "nats")):
        outside.release()
        for path in ("/apps", "/secrets", f"{errand.path}/oplog"):
            assert_unavailable(await web.get(path))
        assert not outside.keys("second")
    await outside.seen("second")
    await errand.finishes()
    await saver.reload()
    assert await saver.call("look") == ["acknowledged"]
