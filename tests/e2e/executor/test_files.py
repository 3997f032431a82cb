import pytest

import perdure


async def test_a_tools_changes_appear_with_its_end_and_the_agent_cannot_write_meanwhile(
    scribe, outside
):
    outside.hold("tool ")
    key = await scribe.send("meanwhile", port=outside.port)
    await outside.seen("tool ")
    await scribe.logged("log")
    assert await scribe.read("notes") == "agent "
    outside.release()
    during, write, seen_by_tool, after = await scribe.result(key)
    assert (during, seen_by_tool, after) == ("agent ", "agent tool ", "agent tool ")
    assert 'while the tool "append" works on its files' in write


async def test_calls_that_use_files_run_one_at_a_time(scribe):
    assert await scribe.call("both") == ["a", "ab"]


async def test_a_tool_that_fails_changes_nothing(scribe):
    await scribe.call("use", tool="append", args={"path": "f", "text": "kept"})
    await scribe.call("use", tool="append", args={"path": "f", "text": "lost", "then_fail": True})
    assert await scribe.read("f") == "kept"


async def test_every_kind_of_change_is_rebuilt_from_the_log(scribe, remote, kill_executor):
    async def shell(script):
        return await scribe.call("use", tool="shell", args={"script": script})

    await shell("mkdir -p a/b gone swap; echo 1 > a/b/f; echo 2 > gone/f; echo 3 > file")
    await shell("rm -r gone file swap; mkdir file; echo 4 > swap; ln -s a/b/f link")
    await shell("printf '#!/bin/sh\\necho ran' > run; chmod +x run")
    await scribe.call("evaluate", expression="perdure.path('own').write_text('5')")
    before = await remote.list_files(scribe.id)
    await kill_executor()
    assert await remote.list_files(scribe.id) == before
    listing = await shell("find . | sort | tr '\\n' ' '; cat link swap own; ./run")
    assert listing == ". ./a ./a/b ./a/b/f ./file ./link ./own ./run ./swap 1\n4\n5ran\n"


async def test_listings_are_sorted_and_times_are_the_logs(scribe, kill_executor):
    await scribe.call("use", tool="shell", args={"script": "touch z m a q b"})
    look = "[(entry.name, entry.stat().st_mtime) for entry in os.scandir(perdure.path('.'))]"
    first = await scribe.call("evaluate", expression=look)
    assert [name for name, _ in first] == list("abmqz")
    await kill_executor()
    assert await scribe.call("evaluate", expression=look) == first


@pytest.mark.parametrize("path", ["perdure.path('late')", "'late'"])
async def test_an_agent_in_a_shared_worker_gets_files_when_it_first_uses_them(remote, path):
    app = await remote.deploy_code(f"""
        import perdure

        @perdure.agent
        class Late:
            count = 0

            async def bump(self, write: bool) -> int:
                self.count += 1
                if write:
                    with open({path}, "a") as file:
                        file.write(str(self.count))
                return self.count
    """)
    agent, other = remote.agent(f"{app}/Late"), remote.agent(f"{app}/Late")
    await other.call("bump", write=False)
    assert [await agent.call("bump", write=write) for write in (False, True, True)] == [1, 2, 3]
    assert await agent.read("late") == "23"
    assert await remote.list_files(other.id, "/workspace") == []


async def test_a_child_process_of_a_tool_cannot_harm_a_protected_file(scribe):
    cable = "../protected/cable.txt"
    for script in (
        f"echo cut > {cable}",
        f"ln -s {cable} link; echo cut > link",
        f"rm -f {cable}",
        f"mv {cable} stolen",
        f"truncate -s 0 {cable}",
    ):
        assert "Permission denied" in await scribe.call(
            "use", tool="shell", args={"script": script}
        )
    assert await scribe.read("/protected/cable.txt") == "intact\n"


async def test_a_tool_without_file_access_sees_neither_the_agents_files_nor_the_home(scribe, stack):
    for path in ("/protected/cable.txt", str(stack.home / "client.json")):
        assert "PermissionError" in await scribe.call("use", tool="peek", args={"path": path})


async def test_a_link_out_of_the_agents_files_is_not_followed_by_the_executor(scribe, stack):
    secret = stack.home / "client.json"
    await scribe.call(
        "use", tool="shell", args={"script": f"ln -s {secret} s; ln -s {secret.parent} d"}
    )
    for path in ("s", "d/client.json"):
        with pytest.raises(perdure.RequestError, match=r"is a link|has no"):
            await scribe.read(path)
