import array
import asyncio
import collections
import dataclasses
import datetime as dt
import enum
import functools
import io
import ipaddress
import json
import logging
import math
import random
import re
import socket
import struct
import threading
import typing
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import MappingProxyType, SimpleNamespace
from zoneinfo import ZoneInfo

import httpx
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perdure
from perdure._state import CannotHold, capture, restore

T = typing.TypeVar("T")


class Agent:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def greet(self):
        return self.name

    @classmethod
    def create(cls):
        return cls()


class Slotted:
    __slots__ = ("__hidden", "shown", "unset")

    def __init__(self):
        self.__hidden, self.shown = [1], None

    def hidden(self):
        return self.__hidden


class Colour(enum.Enum):
    RED = (1, 2)


class Level(enum.IntEnum):
    LOW = 1


class Mode(enum.StrEnum):
    ON = "on"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(typing.NamedTuple):
    x: int
    y: object = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


@dataclasses.dataclass
class Pair(typing.Generic[T]):
    left: T


class Model(pydantic.BaseModel, extra="allow"):
    count: int = 0
    label: str = "none"
    _notes: list = pydantic.PrivateAttr(default_factory=list)

    @pydantic.field_validator("count")
    @classmethod
    def double(cls, count):
        return count * 2


class Box(pydantic.BaseModel, typing.Generic[T]):
    item: T


class Numbers(pydantic.RootModel[list[int]]):
    pass


class Account(pydantic.BaseModel, frozen=True):
    key: pydantic.SecretStr
    site: pydantic.HttpUrl
    database: pydantic.PostgresDsn
    opened: dt.datetime


class Text(str):
    def __str__(self):
        return "overridden"


class Count(int):
    pass


class Guarded(dict):
    def __setitem__(self, key, value):
        raise AssertionError

    def items(self):
        raise AssertionError


class Moment(dt.datetime):
    pass


class Dotted(dict):
    def __init__(self):
        self.__dict__ = self


class Town:
    def __init__(self, name):
        self.roads = set()
        self.name = name

    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        return self.name == other.name


class Owner:
    def __del__(self):
        pass


class Folder(PurePosixPath):
    pass


@perdure.tool
async def knife(target: str) -> str:
    return target


def fails():
    raise AssertionError


def again(agent):
    text = capture(agent)
    json.loads(text.encode(), parse_constant=pytest.fail)
    return restore(type(agent), text)


def copied(value):
    return again(Agent(value=value)).value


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


@pytest.mark.parametrize(
    "shared",
    [
        *([], {}, {1}, bytearray(1), (1, []), Model(), Frozen(1), collections.deque()),
        *(random.Random(1), SimpleNamespace(), "a" * 1000, Decimal(1), Slotted()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_shared_object_stays_shared_and_equal_ones_stay_apart(shared):
    copy = again(Agent(a=shared, b={"in": (shared,)}, other=copied(shared)))
    assert copy.a is copy.b["in"][0]
    assert copy.a is not copy.other
    assert copy.a is not shared


def test_cycles_lead_back_through_tuples_and_to_the_agent():
    agent = Agent(loop=([],), name="a")
    agent.loop[0].extend([agent.loop, agent, agent.greet])
    copy = again(agent)
    loop, itself, greet = copy.loop[0]
    assert loop is copy.loop
    assert itself is copy
    assert greet.__self__ is copy


@pytest.mark.parametrize("holder", [set, frozenset, dict.fromkeys, lambda s: (frozenset(s),)])
def test_keys_that_hash_by_their_attributes_may_lie_on_a_cycle(holder):
    a, b = Town(("a", 1)), Town(("b", 2))
    a.roads, b.roads = holder([a, b]), holder([a])
    copy = copied(a)
    assert copy.roads == holder([Town(("a", 1)), Town(("b", 2))])


def test_an_objects_dictionary_may_itself_be_shared():
    inner, space = Agent(a=1), SimpleNamespace(a=[1])
    copy = again(Agent(views=[vars(inner), vars(space)], inner=inner, space=space, dot=Dotted()))
    assert copy.views[0] is vars(copy.inner)
    assert copy.views[1] is vars(copy.space)
    assert vars(copy.dot) is copy.dot


def test_methods_and_partials_act_on_the_restored_objects():
    items = []
    copy = again(Agent(items=items, add=items.append, one=functools.partial(items.insert, 0)))
    copy.add(2)
    copy.one(1)
    assert (copy.items, items) == ([1, 2], [])


@pytest.mark.parametrize(
    ("link", "follow"),
    [(Pair, lambda pair: pair.left), (lambda rest: (rest,), lambda pair: pair[0])],
)
def test_a_chain_of_a_hundred_thousand_does_not_reach_the_recursion_limit(link, follow):
    chain = "end"
    for _ in range(100_000):
        chain = link(chain)
    chain = copied(chain)
    for _ in range(100_000):
        chain = follow(chain)
    assert chain == "end"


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


def local_instance():
    class Local:
        pass

    return Local()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (
            lambda: {"a": [0, threading.Lock()]},
            'self.value["a"][1]: it is of the type _thread.lock',
        ),
        (lambda: Frozen(x for x in ()), "self.value.value: it is of the type generator"),
        (lambda: {3: iter([])}, "self.value[3]: it is of the type list_iterator"),
        (lambda: Model(other=io.StringIO()), "self.value.other: it is of the type _io.StringIO"),
        (lambda: collections.defaultdict(lambda: 0), "self.value.default_factory: it is a lambda"),
        (lambda: {object()}, "self.value<a member>: it is a bare object()"),
        (lambda: {"a": httpx.AsyncClient()}, 'self.value["a"]._'),
        (lambda: socket.socket.__new__(socket.socket), "it is of the type socket.socket"),
        (lambda: {}.keys(), "it is of the type dict_keys"),
        (lambda: ExceptionGroup("a", [ValueError()]), "it is of the type ExceptionGroup"),
        (lambda: Box[typing.Annotated[int, "a"]](item=1), "cannot be rebuilt"),
        (local_instance, "Local, which cannot be imported"),
        (Owner, "__del__"),
        (Folder, "a subclass of PurePosixPath"),
    ],
)
def test_what_cannot_be_held_is_refused_with_the_way_to_it(make, said):
    with pytest.raises(CannotHold) as refusal:
        capture(Agent(value=make()))
    assert said in str(refusal.value)
    assert "@perdure.save and @perdure.load" in str(refusal.value)


def test_the_way_to_something_very_deep_is_cut_short():
    chain = threading.Lock()
    for _ in range(5000):
        chain = [chain]
    with pytest.raises(CannotHold, match=r"self\.value(\[0\]){11}<4977 more steps>"):
        capture(Agent(value=chain))


keys = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters(exclude_categories=()))
    | st.binary()
    | st.decimals(allow_nan=False)
    | st.fractions()
    | st.uuids()
    | st.datetimes(timezones=st.none() | st.timezones())
    | st.timedeltas()
    | st.sampled_from([*Colour, *Level, *Access]),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=1) | inner.map(Frozen),
    max_leaves=4,
)
values = st.recursive(
    keys | st.floats() | st.complex_numbers(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(collections.deque)
        | st.dictionaries(keys, inner)
        | st.dictionaries(st.text(), inner).map(collections.OrderedDict)
        | st.builds(Point, inner, inner)
        | st.builds(Model, other=inner)
    ),
    max_leaves=10,
)


@settings(deadline=None, database=None, max_examples=200)
@given(values)
def test_any_value_comes_back_the_same(value):
    assert repr(copied(value)) == repr(value)


@settings(deadline=None, database=None)
@given(st.sets(keys), st.sets(st.integers()))
def test_every_restoration_of_a_set_has_the_same_order(kept, removed):
    members = kept | removed
    members -= removed
    text = capture(Agent(members=members))
    first, second = restore(Agent, text).members, restore(Agent, text).members
    assert first == members
    assert list(first) == list(second)


def shape(root):
    """Which objects lead to which, whatever their addresses."""
    numbers, queue, edges = {id(root): 0}, [root], []
    for each in queue:
        if type(each) is Town:
            assert all(town in each.roads for town in each.roads)
            parts = [*sorted(each.roads, key=lambda town: town.name), *each.cargo]
        else:
            parts = list(each.values() if type(each) is dict else each)
        for part in parts:
            if numbers.setdefault(id(part), len(queue)) == len(queue):
                queue.append(part)
        edges.append((type(each), [numbers[id(part)] for part in parts]))
    return edges


@settings(deadline=None, database=None, max_examples=200)
@given(st.randoms(use_true_random=True))
def test_any_tangle_of_objects_keeps_its_shape(chance):
    towns = [Town((number,)) for number in range(4)]
    lists, dicts = [[], []], [{}, {}]
    everything = [*towns, *lists, *dicts]
    for _ in range(4):
        everything.append(tuple(chance.sample(everything, 2)))
        everything.append(frozenset(chance.sample(towns, 1)))
    for town in towns:
        town.roads = chance.choice([set, frozenset])(chance.sample(towns, 2))
        town.cargo = tuple(chance.sample(everything, 2))
    for each in lists:
        each += chance.sample(everything, 3)
    for each in dicts:
        each[chance.choice([*towns, "text"])] = chance.choice(everything)
    root = chance.sample(everything, 3)
    assert shape(copied(root)) == shape(root)
