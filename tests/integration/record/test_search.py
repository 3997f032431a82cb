import asyncio
import secrets

import asyncpg
import pytest

from perdure_contracts import limits, record_api
from perdure_contracts.calls import Call, Tool
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Verdict
from perdure_record.queries import find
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


async def test_a_text_is_found_through_many_runs_in_either_order(office):
    texts = [f"{office.app} {'red fox' if n % 3 else 'fox, red'}" for n in range(30)]
    indexes = []
    for number, text in enumerate(texts):
        indexes.append((await office.note(number, text=text)).index)
        await office.current(record_api.SEARCH, limit=1)  # So that each is a run of its own.
    wanted = {"text": f"{office.app} fox", "limit": 7}
    assert [each.index for each in await office.found(**wanted)] == indexes[::3]
    page = await office.ask(record_api.SEARCH, after=indexes[0], **wanted)
    assert [each.index for each in page.entries] == indexes[3::3][:7]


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
    began, indexes = secrets.randbelow(10**14), []
    for number, at in enumerate([0, 1, 50, 2, 60, 70, 3, 80, 4]):
        indexes.append((await office.note(number, at=began + at)).index)
        await office.current(record_api.SEARCH, limit=1)  # So that each is a run of its own.
    found = await office.found(since=began + 1, until=began + 50, limit=3)
    assert [indexes.index(each.index) for each in found] == [1, 3, 6, 8]


async def test_a_search_that_takes_too_long_says_to_narrow_it(served, noted, office, monkeypatch):
    await office.current(record_api.SEARCH)
    connection = await asyncpg.connect(served[1], server_settings={"search_path": "record"})
    monkeypatch.setattr(limits, "STATEMENT_SECONDS", 0)
    try:
        with pytest.raises(Refusal, match="Narrow it"):
            await find(connection, record_api.Query(text="srv"), noted[-1] + 1)
    finally:
        connection.terminate()
