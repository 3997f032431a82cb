import asyncio
import secrets

import asyncpg
import pytest

from perdure_contracts import limits, record_api
from perdure_contracts.calls import Call, Tool
from perdure_contracts.rules import Verdict
from perdure_record.queries import find
from perdure_record.rows import RUN_ENTRIES
from tests.integration.record.office import Guard
from tests.support.planted import one


@pytest.fixture
async def noted(office):
    """Three events of one machine, by their indexes."""
    shell = Call(tool=Tool(name="Bash"), args={"command": "rm -rf /srv/Büro_1 # 100%"})
    read = Call(tool=Tool(name="Read"), args={"path": "/srv/form.txt", "line": 4711, "in": "東京"})
    events = [
        {
            "kind": "call",
            "at": 10,
            "session": "a",
            "call": shell,
            "verdict": Verdict(action="block"),
        },
        {"kind": "call", "at": 30, "session": "b", "call": read, "verdict": Verdict()},
        {"kind": "result", "at": 20, "session": "b", "call": read, "outcome": "error"},
    ]
    return [(await office.note(n, machine=office.app, **e)).index for n, e in enumerate(events)]


async def test_each_filter_finds_just_its_entries(office, noted):
    for filters, expected in [
        ({}, [0, 1, 2]),
        ({"session": "b"}, [1, 2]),
        ({"kind": "call", "tool": "Read"}, [1]),
        ({"verdict": "block"}, [0]),
        ({"verdict": "allow"}, [1]),
        ({"outcome": "error"}, [2]),
        ({"source": "hook"}, []),
        ({"since": 20}, [1, 2]),
        ({"since": 10, "until": 30}, [0, 2]),
        ({"until": 10}, []),
        ({"text": "RM -RF /sr"}, [0]),
        ({"text": "rm -r"}, [0]),
        ({"text": "srv/fo"}, [1, 2]),
        ({"text": "srv/form.t"}, [1, 2]),
        ({"text": "rm -rf "}, [0]),
        ({"text": "rm"}, [0]),  # Not inside "form".
        ({"text": "bÜro_1 # 100%"}, [0]),
        ({"text": "/srv/"}, [0, 1, 2]),
        ({"text": "4711"}, [1, 2]),
        ({"text": "東京"}, [1, 2]),
        ({"text": "rf rm"}, []),
        ({"text": "srv.*"}, []),
        ({"text": "a' & (\\ \0"}, []),
        ({"session": "' OR true --\0"}, []),
    ]:
        found = await office.found(machine=office.app, **filters)
        assert [noted.index(each.index) for each in found] == expected, filters


@pytest.mark.parametrize("text", [None, "srv"])
async def test_pages_go_back_and_on_with_no_gap(office, noted, text):
    filters = {"machine": office.app, "text": text, "limit": 2}
    assert [each.index for each in await office.found(**filters)] == noted
    page = await office.ask(record_api.SEARCH, after=-1, **filters)
    assert ([each.index for each in page.entries], page.more) == (noted[:2], True)


async def say_in_runs(office, bodies):
    """Each becomes a run of the index, with the filling that follows it. Returns their indexes."""
    await (guard := Guard(office)).enrol()
    filling = [{"version": 1, "kind": "report", "at": 1, "text": "filling"}] * RUN_ENTRIES
    for body in bodies:
        sent = len(guard.lines)
        guard.write({"version": 1, "kind": "session", "at": 1} | body, *filling)
        await guard.send(start=sent if sent > 1 else 0)
    return [each.index for each in await office.found(machine=guard.name, kind="session")]


async def test_a_text_is_found_through_runs_and_after_them_in_either_order(office):
    long = "a" * 30
    texts = [f"{office.app} {'red fox' if n % 3 else 'fox, red'} {long} é x" for n in range(9)]
    indexes = await say_in_runs(office, [{"text": text} for text in texts])
    indexes.append((await office.note("in no run yet", text=texts[0])).index)
    for words in ("f", "fox", "fox, ", "fox, r", f"fox, red {long[:27]}", f"fox, red {long} é x"):
        found = await office.found(text=f"{office.app} {words}", limit=3)
        assert [each.index for each in found] == indexes[::3], words
    page = await office.ask(record_api.SEARCH, after=indexes[0], text=f"{office.app} fox", limit=2)
    assert ([each.index for each in page.entries], page.reached) == (indexes[3:9:3], indexes[6])
    assert await office.found(text=f"{office.app} fox red") == []


@pytest.mark.parametrize("text", ["東京", "to kyo"], ids=["no index", "by runs"])
async def test_a_search_whose_time_is_up_says_where_to_go_on(served, office, monkeypatch, text):
    indexes = await say_in_runs(office, [{"text": "東京 to kyo"}] * 4)
    connection = await asyncpg.connect(served[1], server_settings={"search_path": "record"})
    monkeypatch.setattr(limits, "RECORD_SEARCH_MILLISECONDS", 0)
    monkeypatch.setattr(limits, "RECORD_SEARCH_ENTRIES", 1)
    size = indexes[-1] + 3
    try:
        for way, start, expected in [("before", size, indexes[::-1]), ("after", indexes[0], [])]:
            page = await find(connection, record_api.Query(text=text, **{way: start}), size)
            assert page.more
            assert len(page.entries) < 3
            monkeypatch.setattr(limits, "RECORD_SEARCH_ENTRIES", 100)
            found = [*page.entries]
            while page.more and page.reached >= indexes[0]:
                query = record_api.Query(text=text, **{way: page.reached})
                found += (page := await find(connection, query, size)).entries
            ours = [each.index for each in found if each.index >= indexes[0]]
            assert ours == (expected or indexes[1:])
    finally:
        connection.terminate()


async def test_a_page_of_large_entries_ends_early(office):
    for number in range(12):
        await office.note(number, machine=office.app, details={"text": "word " * 20_000})
    page = await office.current(record_api.SEARCH, machine=office.app)
    assert page.more
    assert len(page.model_dump_json()) < 1.2 * limits.PAGE_BYTES
    assert len(await office.found(machine=office.app)) == 12


async def test_a_follower_hears_of_the_next_entry_that_matches(office):
    after = (await office.current(record_api.SEARCH)).newest
    wait = limits.LONG_POLL_SECONDS
    following = asyncio.create_task(
        office.ask(record_api.SEARCH, machine=office.app, after=after, wait=wait)
    )
    await office.note("another's")
    wanted = await office.note("ours", machine=office.app)
    assert [each.index for each in (await following).entries] == [wanted.index]


async def test_an_agent_whose_name_is_redacted_is_found_by_that_name(office):
    address = one("email").value
    agent = await office.agent(address)
    (created,) = await office.events(agent=agent.id)
    assert address not in created.session
    assert created.redaction.changed == {"/session": ("email",)}


async def test_a_period_is_found_around_entries_that_came_late(office):
    began = secrets.randbelow(10**14)
    indexes = await say_in_runs(office, [{"at": began + at} for at in (0, 1, 50, 2, 60, 70, 3, 80)])
    indexes.append((await office.note("in no run yet", at=began + 4)).index)
    found = await office.found(since=began + 1, until=began + 50, limit=3)
    assert [indexes.index(each.index) for each in found] == [1, 3, 6, 8]
