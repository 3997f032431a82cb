import collections
import functools
import random
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.sdk.specimens import (
    Agent,
    Dotted,
    Frozen,
    Model,
    Pair,
    Slotted,
    Town,
    again,
    copied,
)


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


@settings(deadline=None, database=None, max_examples=100)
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
