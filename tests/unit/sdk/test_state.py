import array
import asyncio
import collections
import datetime as dt
import ipaddress
import json
import logging
import math
import random
import re
import struct
import typing
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import MappingProxyType, SimpleNamespace
from zoneinfo import ZoneInfo

import pydantic
import pytest

import perdure
from perdure._state import CannotHold, capture
from tests.unit.sdk.specimens import (
    Access,
    Account,
    Agent,
    Box,
    Colour,
    Count,
    Frozen,
    Guarded,
    Level,
    Mode,
    Model,
    Moment,
    Numbers,
    Pair,
    Point,
    Slotted,
    Text,
    again,
    copied,
    fails,
    knife,
)

OLD_STYLE = [typing.Optional[typing.List[Model]]]  # noqa: UP006, UP045
VALUES = [
    *(None, True, -0.0, math.inf, 2**64, 1e308, 1 + 2j, complex(-0.0, math.inf)),
    *("\ud83d\ude00", "é\n" * 500, {"\udcff": 1}, b"\0\xff", bytearray(b"ab"), bytearray()),
    *((), (1, [2], (3,)), {1, 2}, frozenset({(1, 2)}), range(1, 10**30, 3), slice(1, None), ...),
    *({1: "a", (2, 3): "b", None: "c", b"d": 4, Colour.RED: 5}, {"list": [0], "dict": {}}),
    *(Decimal("1.10"), Decimal("-0E+3"), Fraction(1, 3), uuid.UUID(int=5), array.array("d", [1.5])),
    *(dt.date.max, dt.time(1, 2, 3, 4, dt.UTC, fold=1), dt.timedelta(-1, 2, 3)),
    dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    *(dt.timezone(dt.timedelta(hours=2), "X"), Moment(2020, 1, 1)),
    *(Path("/a/b"), PurePosixPath("a"), PureWindowsPath("C:/a"), re.compile(b"a+", re.I)),
    *(collections.deque([1, [2]], maxlen=2), collections.deque(), collections.Counter("aab")),
    *(collections.OrderedDict(b=1, a=2), collections.defaultdict(list, {(1,): [2]})),
    *(collections.defaultdict(fails), collections.ChainMap({"a": 1}, {"b": 2})),
    *(collections.UserDict(a=1), collections.UserList([1]), collections.UserString("a")),
    *(SimpleNamespace(a=1), SimpleNamespace(a=[1]), MappingProxyType({"a": 1})),
    *(Point(1, [2]), Frozen((1,)), {Frozen(frozenset({Frozen(1)})): 1}, Pair[int](1)),
    *(Text("a"), Count(3), Guarded(a=[1]), ipaddress.ip_network("192.0.2.0/24")),
    *(
        Numbers([1]),
        pydantic.RootModel[int](1),
        Box[int](item=1),
        Box[Box[str]](item={"item": "a"}),
    ),
    *(
        Box[list[int] | None](item=None),
        Box[typing.Literal["a"]](item="a"),
        Box[typing.Any](item=1),
    ),
    *(Box[OLD_STYLE[0]](item=[]), Box[tuple[int, ...]](item=())),
    *(Access.READ | Access.WRITE, Access(0), re.I | re.M, dict.fromkeys, Agent.create),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_value_comes_back_equal_and_of_its_own_type(value):
    copy = copied(value)
    assert (type(copy), copy, repr(copy)) == (type(value), value, repr(value))


@pytest.mark.parametrize(
    "value",
    [
        *(Colour.RED, Level.LOW, Mode.ON, dt.UTC, ZoneInfo("Asia/Tokyo"), math.nan),
        *(knife, fails, Agent.greet, Model, Box[int], int, type(None), len, str.lower, json),
        *(logging.getLogger("a.b"), logging.getLogger()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_belongs_to_the_code_comes_back_as_the_same_object(value):
    assert copied(value) is value


def test_huge_integers_and_the_bits_of_a_nan_are_exact():
    nan = struct.unpack(">d", bytes.fromhex("fff8000000000123"))[0]
    huge, copy = copied([-(10**5000), nan])
    assert huge == -(10**5000)
    assert struct.pack(">d", copy) == struct.pack(">d", nan)


def test_slots_are_held_whether_private_none_or_unset():
    copy = again(Slotted())
    assert (copy.hidden(), copy.shown, hasattr(copy, "unset")) == ([1], None, False)


def test_the_agent_is_not_constructed_and_its_class_needs_no_name():
    class Local:
        def __new__(cls):
            raise AssertionError

    agent = object.__new__(Local)
    agent._private = 1
    assert vars(again(agent)) == {"_private": 1}


def test_a_model_is_not_validated_again_and_keeps_what_it_hides():
    model = Model(count=2, other=(1,))
    model._notes.append("seen")
    copy = copied(model)
    assert copy == model
    assert (copy.count, copy.other, copy._notes) == (4, (1,), ["seen"])
    assert copy.model_dump(exclude_unset=True) == {"count": 4, "other": (1,)}


def test_pydantics_own_types_are_held():
    account = Account(
        key="hunter2",
        site="https://example.com/a?b",
        database="postgres://u:p@one:1,two:2/db",
        opened="2020-01-01T00:00:00+02:00",
    )
    copy = copied({account})
    assert copy == {account}
    assert repr(copy) == repr({account})
    assert copy.pop().key.get_secret_value() == "hunter2"


def test_a_history_of_pydantic_ai_can_be_carried_on():
    from pydantic_ai import Agent as Assistant
    from pydantic_ai.messages import ModelMessagesTypeAdapter
    from pydantic_ai.models.test import TestModel

    async def chat():
        assistant = Assistant(TestModel(), tools=[str_length], instructions="Be brief.")
        history = (await assistant.run("one")).all_messages()
        copy = copied(history)
        assert copy == history
        dump = ModelMessagesTypeAdapter.dump_json
        assert dump(copy) == dump(history)
        assert len((await assistant.run("two", message_history=copy)).all_messages()) > len(copy)

    def str_length(text: str) -> int:
        return len(text)

    asyncio.run(chat())


def test_a_generator_of_random_numbers_carries_on_where_it_was():
    generator = random.Random(1)
    generator.gauss()
    copy = copied(generator)
    assert [copy.gauss() for _ in range(3)] == [generator.gauss() for _ in range(3)]


def test_an_ordered_dict_keeps_the_order_that_it_was_moved_into():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert list(copied(ordered)) == ["b", "a"]


@pytest.mark.parametrize(
    "error",
    [
        perdure.ToolError("ValueError", "no"),
        FileNotFoundError(2, "Missing", "a.txt"),
        OSError("plain"),
        KeyError("a"),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
    ],
    ids=repr,
)
def test_an_exception_keeps_its_fields_and_its_cause(error):
    error.__cause__ = ValueError("why")
    copy = copied(error)
    assert (repr(copy), str(copy), vars(copy)) == (repr(error), str(error), vars(error))
    assert repr(copy.__cause__) == "ValueError('why')"


def test_idle_locks_and_queues_work_on_another_loop():
    async def use(agent):
        waiting = asyncio.gather(agent.queue.get(), agent.event.wait(), agent.lock.acquire())
        await asyncio.sleep(0)
        with pytest.raises(CannotHold, match=r"self\.queue: .* on which a task is waiting"):
            capture(agent)
        agent.queue.put_nowait("item")
        agent.event.set()
        agent.lock.release()
        assert await waiting == ["item", True, True]
        agent.event.clear()

    agent = Agent(queue=asyncio.Queue(), event=asyncio.Event(), lock=asyncio.Semaphore(0))
    agent.others = [asyncio.Lock(), asyncio.Condition(), asyncio.PriorityQueue()]
    asyncio.run(use(agent))
    asyncio.run(use(again(agent)))
