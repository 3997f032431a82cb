"""Stops the executor at every point of an invocation where a crash could matter.

A proxy between the executor and NATS holds each of many agents at a different boundary. When all
have reached theirs, the executor is killed, and another must finish them all alike.
"""

import asyncio
import contextlib
import re
from collections import Counter, defaultdict

import pytest

import perdure
from perdure_contracts.frames import decode_frame
from perdure_contracts.names import AgentId
from tests.integration.policy.signers import SIGNER
from tests.support.apps import Remote, assert_each_start_has_one_end, unique
from tests.support.services import free_port, run_service
from tests.support.waiting import eventually

EFFECTS = ("1", "guarded 9", "2")


class Proxy:
    """`plan` maps an agent's subject to a fault, and the place of the entry that sets it off."""

    def __init__(self, port):
        self.plan = {}
        self.stopped = set()
        self._port = port
        self._unanswered = {}
        self._sent = defaultdict(set)

    async def serve(self, from_executor, to_executor):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        await asyncio.gather(
            self._relay(from_executor, to_server, self._lets_out),
            self._relay(from_server, to_executor, self._lets_in),
        )

    async def _relay(self, reader, writer, lets_pass):
        with contextlib.suppress(ConnectionError, EOFError), contextlib.closing(writer):
            while line := await reader.readline():
                words, body = line.decode().split(), b""
                if re.fullmatch("H?(PUB|MSG)", words[0]):
                    body = await reader.readexactly(int(words[-1]) + 2)
                if not body or lets_pass(words, body):
                    writer.write(line + body)

    def _lets_out(self, words, body):
        if (subject := words[1]) not in self.plan:
            return True
        fault, place = self.plan[subject]
        if subject in self.stopped:
            return fault == "acknowledgement lost"
        entries = decode_frame(body[int(words[3]) : -2]).entries
        self._sent[subject].update(entry.index for entry in entries if entry.kind != "sleep")
        if len(self._sent[subject]) <= place:
            return True
        if fault == "before":
            self.stopped.add(subject)
            return False
        self._unanswered[words[2]] = subject
        return True

    def _lets_in(self, words, _):
        if subject := self._unanswered.pop(words[1], None):
            self.stopped.add(subject)
        return subject is None


@pytest.fixture
async def cluster(nats_server, postgres_server, tmp_path):
    """A gateway's client, the proxy, and an executor that reaches NATS through it."""
    proxy = Proxy(nats_server.port)
    listener = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
    through_proxy = f"nats://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    token = unique("token-for-the-admin-of-this-test-")
    with contextlib.ExitStack() as services:

        def start(name, **settings):
            env = nats_server.env | {f"PERDURE_{k.upper()}": v for k, v in settings.items()}
            return asyncio.to_thread(services.enter_context, run_service(name, env))

        port = services.enter_context(free_port())
        _, _, executor = await asyncio.gather(
            start("oplog", database_url=postgres_server.create_database()),
            start("gateway", http_port=port, admin_token=token),
            start(
                "executor",
                nats_url=through_proxy,
                work_dir=tmp_path,
                policy_public_key=SIGNER.public_key,
            ),
        )
        async with Remote(f"http://127.0.0.1:{port}", token) as remote:
            await remote.deploy_app("workshop")
            yield remote, proxy, executor
        await asyncio.to_thread(services.close)
    listener.close()


def effects_of(agent, outside):
    name = AgentId.parse(agent.id).name
    return {effect: outside.keys(f"{name} {effect}") for effect in EFFECTS}


async def undisturbed(remote, outside):
    agent = remote.agent("workshop/Worker")
    result = await agent.call("steps", port=outside.port)
    assert [text.partition(":")[0] for text in result] == [" 1", "Denied", "", "Denied", " 2"]
    return result, await kinds(agent)


async def kinds(agent):
    """A short sleep may be over before there is time to log it."""
    return [entry["kind"] for entry in await agent.log() if entry["kind"] != "sleep"]


async def test_a_kill_at_any_boundary_changes_nothing(cluster, outside):
    remote, proxy, executor = cluster
    expected, log = await undisturbed(remote, outside)
    agents = []
    for fault in ("before", "after"):
        for place in range(len(log)):
            agents.append(remote.agent("workshop/Worker"))
            proxy.plan[AgentId.parse(agents[-1].id).subject] = fault, place
    # These have had their acknowledgement, and are in the middle of the call that it let begin.
    mid_call = []
    for effect in EFFECTS:
        agents.append(remote.agent("workshop/Worker", name := unique()))
        mid_call.append(f"{name} {effect}")
    outside.hold(*mid_call)

    calls = asyncio.gather(*(agent.call("steps", port=outside.port) for agent in agents))
    await eventually(lambda: proxy.stopped == set(proxy.plan), "every agent to reach its boundary")
    for effect in mid_call:
        await outside.seen(effect)
    await asyncio.to_thread(executor.kill)
    finished_before = {agent: await finished_effects(agent) for agent in agents}
    ran_before = Counter(effect.what for effect in outside.effects)
    proxy.plan.clear()
    outside.release()
    await asyncio.to_thread(executor.start)

    assert await calls == [expected] * len(agents)
    for agent in agents:
        assert_each_start_has_one_end(after := await agent.log())
        assert Counter(entry["kind"] for entry in after)["invoke"] == 1
        assert all(len(set(keys)) == 1 for keys in effects_of(agent, outside).values())
        for what in finished_before[agent]:
            assert len(outside.keys(what)) == ran_before[what] == 1
    assert all(len(outside.keys(effect)) == 2 for effect in mid_call)
    assert {len(finished) for finished in finished_before.values()} == {0, 1, 2, 3}


async def finished_effects(agent):
    try:
        log = await agent.log()
    except perdure.RequestError:
        return []  # Its first frame never arrived.
    ends = [entry for entry in log if entry["kind"] == "end" and entry["outcome"] == "ok"]
    return [log[end["start"]]["args"]["what"] for end in ends]


async def test_a_lost_acknowledgement_at_any_append_changes_nothing(cluster, outside):
    remote, proxy, _ = cluster
    expected, log = await undisturbed(remote, outside)
    agents = [remote.agent("workshop/Worker") for _ in log]
    for place, agent in enumerate(agents):
        proxy.plan[AgentId.parse(agent.id).subject] = "acknowledgement lost", place

    results = await asyncio.gather(*(agent.call("steps", port=outside.port) for agent in agents))

    assert proxy.stopped == set(proxy.plan)
    assert results == [expected] * len(agents)
    for agent in agents:
        assert await kinds(agent) == log
        assert [len(keys) for keys in effects_of(agent, outside).values()] == [1, 1, 1]
