import asyncio
import sys

import pytest

from tests.support.apps import Remote

CODE = """\
import asyncio, os, time, uuid
import perdure

@perdure.tool
async def jot(text: str) -> str:
    print("THE TOOL RAN")
    with perdure.path("diary").open("a") as diary:
        diary.write(text[:5])
    return text

@perdure.agent(snapshot=perdure.Snapshot.every(4))
class Diarist:
    async def write(self, text: str) -> int:
        words = {"one", "two", "three", "four", "five"}
        seen = [*words, str(uuid.uuid4()), time.strftime("%H %Z"), os.environ["PERDURE_AGENT_ID"]]
        length = len(await jot(f"{text} {seen} {os.environ.get('MOOD')} {'HOME' in os.environ}"))
        print("diary:", perdure.path("diary").read_text(), "\\x1b[2J")
        return length

    async def pry(self) -> None:
        try:
            perdure.path("/locked/key").write_text("mine")
        except PermissionError:
            await jot("shut.")
        else:
            await jot("open.")

    async def wait(self) -> None:
        try:
            await perdure.promise("never")
        finally:
            print("UNWOUND")
"""
MANIFEST = """\
agents:
  Diarist:
    env: {MOOD: calm}
    tools: {jot: {filesystemAccess: allowed}}
"""
KEY = {"lowerBound": {"positive": ["filesystem(?agent) @ ?agent : write : /locked/**"]}}


@pytest.fixture(scope="module")
def diarist(stack):
    """A fork, whose history has a large value, snapshots, changes of card and a revert."""

    async def live():
        async with Remote.of(stack) as api:
            app = await api.deploy_code(CODE, MANIFEST)
            first, fork = api.agent(f"{app}/Diarist", "a"), api.agent(f"{app}/Diarist", "b")
            await first.call("write", text="large" * 20_000)
            await first.call("pry")
            card = await api.grant(first.id, KEY)
            await first.call("pry")
            await api.revoke(first.id, card)
            await first.call("write", text="oops!")
            await api.revert(first.id)
            await api.fork(first.id, "b")
            await fork.call("pry")
            await fork.call("write", text="last.")
            await fork.send("wait")
            await fork.logged("sleep")
            await api.fork(fork.id, "from-snapshot")
            return fork.id

    return asyncio.run(live())


@pytest.fixture
def replay(stack, diarist, tmp_path):
    def run(*options, edit=None, typed=None, name="b"):
        if edit:
            (tmp_path / "main.py").write_text(CODE.replace(*edit))
            manifest = f"app: {diarist.partition('/')[0]}\nmodules: [main]\n{MANIFEST}"
            (tmp_path / "perdure.yaml").write_text(manifest)
            options += ("--code", tmp_path)
        env = stack.env | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "MOOD": "wild"}
        agent = f"{diarist.rpartition('/')[0]}/{name}"
        return stack.cli("replay", agent, *options, input=typed, check=False, env=env)

    return run


def test_a_history_replays_with_its_prints_and_denials_and_no_effects(replay):
    done = replay()
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "diary: large \\u001b[2J",
        "diary: largeshut.open.shut.last. \\u001b[2J",
    ]
    *denials, verdict = done.stderr.splitlines()
    assert denials == ["[denied] write /locked/key"] * 2
    assert verdict.startswith("The code agrees with the log")


def test_a_breakpoint_in_local_code_stops_with_the_real_clock_and_files(replay, tmp_path):
    stop = (
        "        return length",
        "        now = time.time(); breakpoint()\n        pass\n        return length",
    )
    typed = "p text[:5], time.time() > now, uuid.uuid4().version\nl\n"
    step = "n\n" * (1 if sys.version_info < (3, 13) else 2)  # Newer ones stop a line sooner.
    done = replay(edit=stop, typed=f"{typed}p open('{tmp_path}/typed', 'w').close()\n{step}c\nq\n")
    assert "('large', True, 4)" in done.stdout
    assert "-> return length" in done.stdout
    assert "***" not in done.stdout  # How pdb marks an error.
    assert (done.returncode, "no longer does" in done.stderr) == (1, False)  # It was told to quit.
    assert sorted(path.name for path in tmp_path.iterdir()) == ["main.py", "perdure.yaml", "typed"]


def test_a_divergence_shows_both_calls_and_the_line_and_can_be_debugged(replay):
    edit = ('await jot("open.")', 'word = "ajar."; await jot(word)')
    done = replay("--pdb", edit=edit, typed="p word.upper()\nq\n")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-3:] == [
        '  The log:  calls jot with {"text":"open."}',
        '  The code: calls jot with {"text":"ajar."}',
        '  At main.py:26: word = "ajar."; await jot(word)',
    ]
    assert "'AJAR.'" in done.stdout


def test_a_history_that_begins_with_a_snapshot_has_its_files(replay):
    done = replay(name="from-snapshot")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[0] == "diary: largeshut.open.shut.last. \\u001b[2J"


async def test_an_updated_agent_is_replayed_from_the_snapshot_before_its_update(stack):
    async with Remote.of(stack) as api:
        app = await api.deploy_code(CODE, MANIFEST)
        agent = api.agent(f"{app}/Diarist", "a")
        for _ in range(4):
            await agent.call("pry")
        await agent.logged("snapshot")
        await agent.call("write", text="older")
        await api.deploy_code(CODE.replace('"shut."', '"fast."'), MANIFEST, app=app)
        await api.update(agent.id)
        for _ in range(4):
            await agent.call("pry")
    done = stack.cli("replay", agent.id, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("diary: shut.shut.shut.shut.older")
    assert done.stderr.endswith("5 finished invocations.\n")


def test_code_that_cannot_be_imported_is_reported_with_its_line(replay):
    done = replay(edit=("import perdure", "import perdure, nowhere"))
    assert done.returncode == 1
    assert "The app cannot be imported." in done.stderr
    assert 'main.py", line 2' in done.stderr
