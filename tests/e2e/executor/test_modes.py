"""Read-only methods and ephemeral agents: the two kinds of invocation that are not logged."""

import asyncio

import pytest

import perdure
from perdure_contracts.frames import decode_frame
from perdure_contracts.names import AgentId
from perdure_contracts.streams import AUDIT, audit_subject


async def test_a_read_answers_while_an_invocation_waits_and_appends_nothing(citizen, kill_executor):
    await citizen.begin("self.kept.append(uuid.uuid4().hex); await asyncio.sleep(86400)")
    await citizen.logged("sleep")
    before = await citizen.log()
    kept = await citizen.call("look")
    await kill_executor()
    assert await citizen.call("look") == kept != []
    assert await citizen.log() == before


async def test_a_read_does_not_create_its_agent(citizen):
    assert await citizen.call("look", expression="self.name") == citizen.id.split("/")[2]
    with pytest.raises(perdure.RequestError):
        await citizen.log()


async def test_a_replay_never_feels_a_read(remote, citizen):
    key = await citizen.begin("await perdure.promise('go'); self.kept = [random.random()]")
    await citizen.logged("sleep")
    await citizen.call("look", expression="[random.random(), random.seed(1), print('unseen')]")
    await remote.complete(citizen.id, "go", b"1")
    await citizen.result(key)
    drawn = await citizen.call("look")
    await citizen.reload()
    assert await citizen.call("look") == drawn
    assert await citizen.log("log") == []


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("setattr(self, 'kept', 0)", "may not change self.kept"),
        ("self.kept.append(2)", "may not change self.kept"),
        ("report(1, 'x')", "may not make a call"),
        ("asyncio.sleep(1)", "may not wait"),
        ("perdure.path('f').write_text('x')", "may not write /workspace/f"),
    ],
)
async def test_a_read_that_tries_anything_more_fails_and_changes_nothing(citizen, expression, said):
    await citizen.call("keep", value=1)
    with pytest.raises(perdure.InvocationFailed, match=said):
        await citizen.call("look", expression=expression)
    assert await citizen.call("keep", value=3) == [1, 3]


async def test_a_read_that_kills_its_worker_costs_the_agent_nothing(citizen):
    await citizen.call("keep", value=1)
    with pytest.raises(perdure.RequestError, match="exited with status 3"):
        await citizen.call("look", expression="__import__('os')._exit(3)")
    assert await citizen.log("crash") == []
    assert await citizen.call("look") == [1]


async def test_an_ephemeral_agent_starts_afresh_and_has_no_log(remote):
    visitor = remote.agent("town/Visitor")
    assert [await visitor.call("keep", value=n) for n in (1, 2)] == [[1], [2]]
    script = "p = perdure.path('f'); seen = p.exists(); p.write_text('x'); return seen"
    assert [await visitor.run(script) for _ in range(2)] == [False, False]
    with pytest.raises(perdure.RequestError):
        await visitor.log()
    with pytest.raises(perdure.RequestError, match="without waiting"):
        await visitor.send("keep", value=1)
    with pytest.raises(perdure.RequestError, match="exited with status 3"):
        await visitor.run("__import__('os')._exit(3)")


async def test_an_ephemeral_agents_calls_pass_the_gate_and_are_audited(remote, nats, outside):
    visitor = remote.agent("town/Visitor")
    script = "await report(port, 'seen'); await perdure.ref(Citizen, 'x', app='other').keep(1)"
    assert (await visitor.run(script, outside.port)).startswith("Denied: ")
    frames = await nats.jetstream().subscribe(
        audit_subject(AgentId.parse(visitor.id)), stream=AUDIT
    )
    entries = []
    while [entry.kind for entry in entries].count("end") < 2:
        entries += decode_frame((await frames.next_msg(30)).data).entries
    assert [entry.outcome for entry in entries if entry.kind == "end"] == ["ok", "denied"]


async def test_an_ephemeral_invocation_can_be_cancelled(remote, outside):
    visitor = remote.agent("town/Visitor")
    outside.hold("long")
    running = asyncio.create_task(visitor.run("await report(port, 'long')", outside.port, key="k"))
    await outside.seen("long")
    await remote.cancel(visitor.id, "k")
    with pytest.raises(perdure.InvocationFailed, match="Cancelled"):
        await running
