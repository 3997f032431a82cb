import secrets

import pytest

import perdure
from perdure_contracts import limits

WAYS = [
    ("exit", "exited with status 7"),
    ("segfault", "was killed by signal 11"),
    ("eat", "ran out of its 400 MiB of memory"),
    ("spin", "ran for more than 2 s"),
]


@pytest.mark.parametrize(("how", "said"), WAYS)
async def test_an_agent_that_kills_its_worker_is_parked_and_its_neighbour_loses_nothing(
    remote, worker, how, said
):
    neighbour = remote.agent("workshop/Worker")
    for agent in (neighbour, worker):
        await agent.call("keep", value="safe")
    key = await worker.send("go_wrong", how=how)
    assert await neighbour.call("keep", value="still") == ["safe", "still"]
    with pytest.raises(perdure.RequestError, match=f"is parked. Its worker {said}.* go_wrong"):
        await worker.result(key)
    assert await worker.status() == "parked"
    assert len(await worker.log("crash")) == 3
    assert await neighbour.call("recall") == ["safe", "still"]
    assert await neighbour.log("crash") == []


async def test_a_parked_agent_shows_its_files_refuses_work_and_can_be_resumed(remote, scribe):
    await scribe.call("evaluate", expression="perdure.path('kept').write_text('safe')")
    with pytest.raises(perdure.RequestError, match="parked"):
        await scribe.call("evaluate", expression="os._exit(1)")
    assert await scribe.read("kept") == "safe"
    with pytest.raises(perdure.RequestError, match="perdure agent resume"):
        await scribe.call("recall")
    await remote.resume(scribe.id)
    await scribe.logged("park", 2)
    assert len(await scribe.log("crash")) == 6


@pytest.mark.parametrize(("how", "said"), WAYS)
async def test_a_tool_that_kills_its_worker_fails_its_own_call(worker, how, said):
    result = await worker.call("use", tool="misbehave", args={"how": how})
    assert result.startswith('ToolError: WorkerCrashed: The worker that ran the tool "misbehave"')
    assert said in result
    assert await worker.call("use", tool="echo", args={"value": 1}) == 1


async def test_a_thread_that_spins_is_ended_by_its_time_out(worker):
    result = await worker.call("use", tool="misbehave_briefly", args={"how": "spin"})
    assert "did not finish within its 0.5 s" in result


async def test_a_call_whose_shared_worker_is_killed_by_another_is_not_charged(remote, outside):
    app = await remote.deploy_code(
        """
        import os, perdure, socket

        @perdure.tool
        def call(port: int) -> None:
            if not port:
                os._exit(1)
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(b'["wait", ""]\\n')
                connection.recv(10)

        @perdure.agent
        class Caller:
            async def run(self, port: int) -> None:
                await call(port)
        """,
        "agents: {Caller: {tools: {call: {network: [127.0.0.1]}}}}",
    )
    innocent, guilty = remote.agent(f"{app}/Caller"), remote.agent(f"{app}/Caller")
    outside.hold("wait")
    key = await innocent.send("run", port=outside.port)
    await outside.seen("wait")
    with pytest.raises(perdure.InvocationFailed, match="WorkerCrashed"):
        await guilty.call("run", port=0)
    outside.release()
    assert await innocent.result(key) is None
    assert await innocent.log("setback") == []
    assert len(await innocent.log("attempt")) == 1


@pytest.mark.parametrize(
    "entry",
    [
        "Finish(outcome='ok')",
        "Start(tool='echo', args='not json')",
        "Start(tool='echo', args={'sha256': 'someone elses', 'size': 1})",
        "Abandon(start=0)",
    ],
)
async def test_what_a_worker_cannot_have_done_never_reaches_the_log(worker, entry):
    machine = "perdure._context.running.get().machine"
    modules = "__import__('sys').modules"
    forged = f"{modules}['perdure_contracts.entries'].{entry}"
    issued = f"{modules}['perdure_replay.machine']._Issued({forged})"
    with pytest.raises(perdure.RequestError, match="its agent cannot have done"):
        await worker.call("evaluate", expression=f"{machine}._unlogged.append({issued})")
    assert await worker.log("start", "finish", "abandon") == []


async def test_a_dead_workers_last_output_is_logged_without_a_secret_that_the_cut_went_through(
    stack, remote
):
    token, words = "ghp_" + secrets.token_hex(18), secrets.token_hex(8)
    output = f"{token} " + words.rjust(limits.WORKER_OUTPUT_BYTES - 30, ",")
    with pytest.raises(perdure.RequestError, match="exited with status 3"):
        await remote.deploy_code(f"import os; os.write(2, b'{output}'); os._exit(3)")
    logged = (stack.home / "logs/executor-1.log").read_text()
    assert words in logged
    assert token[-20:] not in logged
