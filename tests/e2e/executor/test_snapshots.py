import pytest

import perdure
from tests.support.apps import Remote


@pytest.fixture
def diarist(remote):
    return remote.agent("town/Diarist")


async def test_recovery_from_a_snapshot_keeps_types_identity_files_keys_and_the_queue(
    remote, diarist, outside, kill_executor
):
    await diarist.run("""
        self._shared = collections.deque([(1, b"x")], maxlen=3)
        self.table = {(1, 2): self._shared, "when": datetime.date(2030, 1, 1)}
        random.seed(7)
        perdure.path("notes").write_text("kept")
    """)
    outside.hold("second")
    second = await diarist.begin("await report(port, 'second')", outside.port)
    queued = await diarist.send("keep", value="queued")
    await remote.complete(diarist.id, "early", b"5")
    await remote.schedule(diarist.id, "keep", b'{"value": 1}', "later", cron="0 0 1 1 *")
    outside.release()
    assert await diarist.result(queued) == ["queued"]
    assert len(await diarist.log("snapshot")) == 1
    await kill_executor()

    assert await diarist.run("""
        same = self.table[1, 2] is self._shared
        drawn = random.random() == random.Random(7).random()
        return [repr(self.table), same, drawn, await perdure.promise("early"), self.kept]
    """) == [
        "{(1, 2): deque([(1, b'x')], maxlen=3), 'when': datetime.date(2030, 1, 1)}",
        *(True, True, 5, ["queued"]),
    ]
    assert await diarist.read("notes") == "kept"
    assert await diarist.run("await report(port, 'second')", outside.port, key=second) is None
    assert len(outside.keys("second")) == 1
    with pytest.raises(perdure.RequestError, match="already used"):
        await diarist.call("keep", key=second, value=0)
    assert len((await remote.inspect(diarist.id))["schedules"]) == 1


async def test_a_set_has_the_same_order_in_a_restored_copy_as_in_the_one_that_went_on(diarist):
    await diarist.run("self.set = set(range(0, 4000, 9))")
    await diarist.run("self.set -= set(range(40, 3900))")
    await diarist.run("self.kept = list(self.set)")
    before = await diarist.call("look")
    await diarist.reload()
    assert await diarist.call("look") == before


async def test_an_unreadable_snapshot_falls_back_to_an_older_one_or_to_the_whole_log(remote):
    for values, loaded in (
        (["a", "b"], [2, 2]),
        (["a", "poison", "poison"], [2, 1]),
        (["poison"], None),
    ):
        packer = remote.agent("town/Packer")
        for value in values:
            await packer.call("keep", value=value)
        await packer.logged("snapshot", len(values))
        await packer.reload()
        assert await packer.call("look", expression="[self.kept, self.loaded]") == [values, loaded]


async def test_save_and_load_cannot_be_invoked(remote):
    with pytest.raises(perdure.RequestError, match="no public async method"):
        await remote.agent("town/Packer").call("pack")


async def test_state_that_a_snapshot_cannot_hold_is_reported_and_not_lost(diarist):
    await diarist.run("self.numbers = (n for n in range(9))")
    assert await diarist.run("return next(self.numbers)") == 0
    (unsaved,) = await diarist.logged("unsaved")
    assert "self.numbers" in unsaved["reason"]
    assert "@perdure.save" in unsaved["reason"]
    await diarist.reload()
    assert await diarist.run("return next(self.numbers)") == 1


async def test_a_periodic_snapshot_comes_when_its_time_does(remote):
    agent = remote.agent("town/Clockwatcher")
    await agent.call("keep", value=1)
    await agent.logged("snapshot")
    await agent.reload()
    assert await agent.call("look") == [1]


async def test_real_paths_outlive_their_worker_where_there_is_no_private_root(new_stack):
    stack = new_stack(env={"PERDURE_LAYERS_OFF": "namespaces"})
    async with Remote.of(stack) as remote:
        await remote.deploy_app("town")
        diarist = remote.agent("town/Diarist")
        await diarist.run("self.notes = perdure.path('notes')")
        await diarist.run("self.notes.write_text('kept')")
        script = "return await other('Citizen/any').keep(str(self.notes))"
        assert await diarist.run(script) == ["/workspace/notes"]
        await diarist.reload()
        assert await diarist.run("return self.notes.read_text()") == "kept"


async def test_bare_futures_and_temporary_names_replay_after_a_snapshot(diarist):
    for _ in range(3):
        await diarist.run("""
            futures = [asyncio.Future() for _ in range(9)]
            for number, future in enumerate(futures):
                future.set_result(number)
            done, _ = await asyncio.wait(futures)
            name = __import__("tempfile").mkdtemp(dir=perdure.path("."))
            self.kept.append([[future.result() for future in done], name])
        """)
    before = await diarist.call("look")
    assert before[0][0] == list(range(9))
    await diarist.reload()
    assert await diarist.call("look") == before


async def test_a_constructor_that_writes_files_can_be_run_again_for_a_load_or_a_read(remote):
    app = await remote.deploy_code("""
        import perdure

        @perdure.agent(snapshot=perdure.Snapshot.every(1))
        class Nester:
            shared_by_mistake: list[int] = []
            loaded = False

            def __init__(self) -> None:
                perdure.path("notes").mkdir(exist_ok=True)
                perdure.path("notes/a").write_text("new")

            async def write(self) -> list[int]:
                perdure.path("notes/a").write_text("changed")
                self.shared_by_mistake.append(1)
                return self.shared_by_mistake

            @perdure.read_only
            async def read(self) -> list:
                return [self.loaded, perdure.path("notes/a").read_text(), self.shared_by_mistake]

            @perdure.save
            def save(self) -> bytes:
                return b""

            @perdure.load
            def load(self, data: bytes, version: int) -> None:
                self.loaded = True
    """)
    agent = remote.agent(f"{app}/Nester")
    assert await agent.call("read") == [False, "new", []]
    assert await agent.call("write") == [1]
    await agent.logged("snapshot")
    await agent.reload()
    assert await agent.call("read") == [True, "changed", []]
