import collections

from hypothesis import given, settings
from hypothesis import strategies as st

from perdure._state import capture, restore
from tests.unit.sdk.specimens import (
    Access,
    Agent,
    Colour,
    Frozen,
    Level,
    Model,
    Point,
    copied,
)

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


@settings(deadline=None, database=None, max_examples=100)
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
