import json
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from perdure_contracts import limits
from perdure_contracts.crowding import is_crowded

TEXTS = st.text('\\",[{é', max_size=6)
VALUES = st.recursive(
    st.integers() | TEXTS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
)


def count(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count, inner))


@given(VALUES, st.integers(1, 9))
def test_values_are_counted_exactly_whatever_their_strings_hold(value, chunk):
    text, values = json.dumps(value, ensure_ascii=False), count(value)
    with mock.patch.multiple(limits, JSON_VALUES=values, MIB=chunk):
        assert not is_crowded(text)
    with mock.patch.multiple(limits, JSON_VALUES=values - 1, MIB=chunk):
        assert is_crowded(text)
