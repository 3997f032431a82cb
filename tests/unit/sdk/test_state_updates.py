"""Snapshots that are read by other code than took them, or that are damaged."""

import importlib
import json
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure._state import CannotHold, Unreadable, capture, restore

IMPORTS = """
import collections, dataclasses, enum, threading, typing, pydantic
from dataclasses import dataclass, field
"""


class Agent:
    def __init__(self, **attributes):
        vars(self).update(attributes)


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """Imports the module `shop` afresh, as another process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def deploy(source):
        sys.modules.pop("shop", None)
        (tmp_path / "shop.py").write_text(IMPORTS + textwrap.dedent(source))
        importlib.invalidate_caches()
        return importlib.import_module("shop")

    yield deploy
    sys.modules.pop("shop", None)


@pytest.fixture
def update(deploy):
    def update(old, make, new):
        text = capture(Agent(value=make(deploy(old))))
        shop = deploy(new)
        return restore(Agent, text).value, shop

    return update


@pytest.mark.parametrize(
    ("head", "default"),
    [
        ("@dataclass\nclass Item:", "field(default_factory=tuple)"),
        ("@dataclass(frozen=True, slots=True)\nclass Item:", "()"),
        ("@pydantic.dataclasses.dataclass\nclass Item:", "pydantic.Field(default=())"),
        ("class Item(pydantic.BaseModel):", "()"),
        ("class Item(pydantic.BaseModel):", "pydantic.Field(default_factory=lambda data: ())"),
        ("class Item(typing.NamedTuple):", "()"),
    ],
)
def test_a_new_field_gets_its_default_and_must_have_one(update, head, default):
    old = f"{head}\n  name: str"
    item, shop = update(old, lambda shop: shop.Item(name="a"), f"{old}\n  tags: tuple = {default}")
    assert (item, item.tags) == (shop.Item(name="a"), ())
    with pytest.raises(Unreadable, match=r"shop\.Item"):
        update(old, lambda shop: shop.Item(name="a"), f"{old}\n  tags: tuple")


def test_a_key_is_hashed_with_its_new_field(update):
    old = "@dataclass(frozen=True, slots=True)\nclass Item:\n  name: str"
    items, shop = update(old, lambda shop: {shop.Item("a")}, f"{old}\n  size: int = 1")
    assert shop.Item("a") in items


def test_a_model_gains_private_attributes_and_adopts_an_extra(update):
    old = "class Item(pydantic.BaseModel, extra='allow'):\n  name: str"
    new = f"{old}\n  size: int = 1\n  _seen: list = []"
    item, _ = update(old, lambda shop: shop.Item(name="a", size=5), new)
    assert (item.size, item.model_extra, item._seen) == (5, {}, [])


def test_a_field_that_was_deleted_is_not_taken_for_a_new_one(update):
    def make(shop):
        item = shop.Item()
        del item.tags
        return item

    source = "@dataclass\nclass Item:\n  tags: list = field(default_factory=list)"
    assert vars(update(source, make, f"{source}\n  size: int = 1")[0]) == {"size": 1}


@pytest.mark.parametrize(
    ("old", "new"), [("'name',", "'__dict__',"), ("'__dict__',", "'__dict__', 'name'")]
)
def test_an_attribute_follows_a_move_into_or_out_of_a_slot(update, old, new):
    source = "class Item:\n  __slots__ = {}\n  def __init__(self): self.name = 'a'"
    assert update(source.format(old), lambda shop: shop.Item(), source.format(new))[0].name == "a"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("class Item: pass", "", "the class shop.Item, which no longer exists"),
        ("class Item: pass", "def Item(): 1 / 0", "shop.Item, which is now a function"),
        ("class Item: pass", "class Item(dict): pass", "no longer the kind of class"),
        ("class Item: pass", "class Item: __slots__ = ()", "now has __slots__"),
        ("class Item: pass", "class Item:\n  def __del__(self): pass", "__del__"),
        (
            "Size = enum.Enum('Size', 'BIG')\nItem = lambda: Size.BIG",
            "Size = enum.Enum('Size', 'LARGE')",
            "the enum member Size.BIG, which no longer exists",
        ),
        (
            "P = collections.namedtuple('P', 'x y')\nItem = lambda: P(1, 2)",
            "P = collections.namedtuple('P', 'y x')",
            "the named tuple shop.P have changed",
        ),
        (
            "class K: pass\nItem = lambda: {K(), K()}",
            "@dataclass(frozen=True)\nclass K: pass",
            "no longer hash or compare as they did",
        ),
        ("LOCK = threading.Lock()\nItem = lambda: LOCK", "LOCK = None", "is now a NoneType"),
    ],
)
def test_code_that_no_longer_fits_is_named(update, old, new, said):
    with pytest.raises(Unreadable, match=said):
        update(old, lambda shop: shop.Item(), new)


def test_a_module_is_imported_if_need_be_and_named_if_it_is_gone(deploy, tmp_path):
    text = capture(Agent(value=deploy("class Item: pass").Item()))
    del sys.modules["shop"]
    assert type(restore(Agent, text).value) is sys.modules.pop("shop").Item
    (tmp_path / "shop.py").unlink()
    importlib.invalidate_caches()
    with pytest.raises(Unreadable, match="the module shop, which is missing"):
        restore(Agent, text)


GLOBALS = """
    @dataclass
    class Config:
        tags: list
        key: object = None
        DEFAULT = object()

    class Unset: pass

    MISSING = object()
    UNSET = Unset()
    CONFIG = Config(["a"], MISSING)
    CLIENT = Config([threading.Lock()])
    SEEN = []
    score = lambda text: 0
"""


def globals_of(shop):
    plain = [shop.MISSING, shop.UNSET, shop.CONFIG, shop.CLIENT, shop.SEEN, shop.score]
    return [*plain, shop.CONFIG.tags, shop.Config.DEFAULT]


def test_a_global_is_that_same_global_in_another_process(update):
    held, shop = update(GLOBALS, globals_of, GLOBALS)
    assert list(map(id, held)) == list(map(id, globals_of(shop)))


def test_what_the_agent_put_into_a_global_is_not_lost_in_another_process(update):
    def make(shop):
        shop.CONFIG.tags.append("b")
        return shop.CONFIG

    config, shop = update(GLOBALS, make, GLOBALS)
    assert (config.tags, shop.CONFIG.tags) == (["a", "b"], ["a"])
    assert config.key is shop.MISSING


def test_a_global_that_the_code_has_dropped_lives_on_as_a_copy(update):
    assert update("LIMITS = {'a': 1}", lambda shop: shop.LIMITS, "")[0] == {"a": 1}


def test_a_global_list_is_no_way_round_a_refusal(deploy):
    shop = deploy(GLOBALS)
    shop.SEEN.append(iter([]))
    with pytest.raises(CannotHold, match=r"self\.seen\[0\]"):
        capture(Agent(seen=shop.SEEN))


def test_a_global_that_holds_the_agent_does_not_bring_back_the_old_one(deploy):
    agent = Agent(seen=deploy(GLOBALS).SEEN)
    agent.seen.append(agent)
    copy = restore(Agent, capture(agent))
    assert copy.seen[0] is copy


WORKER = """
import sys
from perdure_replay import intercept
intercept.install()
import datetime, random, time
from perdure._state import capture, restore

class Agent: pass

def sources():
    return [time.time, datetime.datetime.now, random.random]

if text := sys.stdin.read():
    agent = restore(Agent, text)
    print(agent.sources == sources(), list(agent.words))
else:
    agent = Agent()
    agent.sources, agent.words = sources(), set("abcdefghijklmnop") - set("aeio")
    print(text := capture(agent))
    print(True, list(restore(Agent, text).words))
"""


def test_a_worker_reads_what_another_wrote_with_its_clock_and_its_order_of_sets(monkeypatch):
    def worker(text):
        command = [sys.executable, "-c", WORKER]
        return subprocess.check_output(command, input=text, text=True).splitlines()

    monkeypatch.setenv("PYTHONHASHSEED", "0")
    text, seen_live = worker("")
    assert worker(text) == [seen_live]


calls = []


def witness(*args):
    calls.append(args)


def document(*nodes):
    """A snapshot whose agent has the first of `nodes`, which is number 3, as its attribute."""
    whole = json.loads(capture(Agent(value=[])))
    whole["nodes"][3:] = nodes
    return json.dumps(whole)


WITNESS = ["global", [__name__, "witness", "function"]]
ROOT_MODEL = ["class", ["pydantic.root_model", "RootModel", "class"]]


@pytest.mark.parametrize(
    "nodes",
    [
        [["object", [], [[4], None]], WITNESS],
        [["member", [[4], 1]], WITNESS],
        [["typing", [[4], None]], ["defaultdict", [[5]]], WITNESS],
        [["class", [[4], f"__import__('sys').modules['{__name__}'].witness()"]], ROOT_MODEL],
        [
            ["UUID", [[4], None]],
            ["namespace", [], [[5], [6]]],
            ["class", ["types", "SimpleNamespace", "class"]],
            {"replace": [7]},
            WITNESS,
        ],
        [["module", ["shop.__main__"]]],
        [["tuple", [[3]]]],
        [["call", [[4]]], WITNESS],
    ],
)
def test_a_function_in_the_wrong_place_is_refused_and_not_called(nodes):
    assert restore(Agent, document(WITNESS)).value is witness
    with pytest.raises(Unreadable):
        restore(Agent, document(*nodes))
    assert calls == []


@pytest.mark.parametrize("text", ["", "[]", "{}", "null", "[" * 100_000, document()], ids=len)
def test_text_that_is_no_snapshot_is_unreadable(text):
    with pytest.raises(Unreadable, match="The snapshot of Agent cannot be read"):
        restore(Agent, text)


def test_a_later_format_is_named():
    with pytest.raises(Unreadable, match="its format is 2"):
        restore(Agent, '{"version": 2}')


@settings(deadline=None, database=None)
@given(st.data())
def test_damage_raises_nothing_but_unreadable(data):
    text = capture(Agent(a=[1, (2, {3: b"4"})], b={frozenset({(5,)})}, c=Agent()))
    at = data.draw(st.integers(0, len(text) - 1))
    try:
        copy = restore(Agent, text[:at] + data.draw(st.sampled_from('0179[]"')) + text[at + 1 :])
    except Unreadable:
        return
    assert type(copy) is Agent
