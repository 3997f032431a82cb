import json
import math

import pytest
import rfc8785
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perdure_ledger.canonical import canonical, canonical_body, parse, restored, storable

TEXT = st.text(st.sampled_from('aB1"\\\0\n\x7fé\u2028\ue000\uffff\U00010000'), max_size=3)
SURROGATES = st.text(st.sampled_from("a\\\ud800\udfff"), max_size=3)


def values(leaves, names):
    return st.recursive(
        st.none() | st.booleans() | TEXT | leaves,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(names, inner, max_size=4),
        max_leaves=10,
    )


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(values(st.integers() | st.floats() | st.floats(-1e-3, 1e-3), TEXT))
def test_the_fast_path_agrees_with_the_library(value):
    try:
        expected = rfc8785.dumps(value)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            canonical(value)
    else:
        assert canonical(value) == expected


@pytest.mark.parametrize(
    "value",
    [1.0, -0.0, 1e-4, 9.9e-5, 1e-7, 2**52 - 0.5, 1e21, 2**53 - 1, {"\uffff": 1, "\U00010000": 2}],
)
def test_they_agree_at_the_edges_of_the_fast_path(value):
    assert canonical([value]) == rfc8785.dumps([value])


def test_they_escape_the_same_characters():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10100)]))
    assert canonical(text) == rfc8785.dumps(text)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(values(st.integers() | st.floats() | SURROGATES, TEXT | SURROGATES))
def test_any_value_is_written_so_that_it_reads_back_to_the_same_bytes(value):
    body, written = canonical_body({"value": value})
    assert canonical(parse(written.decode())) == written == rfc8785.dumps(body)
    assert storable(body) == body


@pytest.mark.parametrize(
    "number",
    [2**53, -(2**64), 10**3000, -(10**5000), 2.0**53, 1e16, -1.5e300, math.inf, -math.inf],
    ids=range(9),
)
def test_a_number_beyond_canonical_json_is_marked_and_restored(number):
    _, written = canonical_body({"n": [number]})
    assert list(json.loads(written)["n"][0]) == ["$number"]
    [back] = restored(json.loads(written))["n"]
    assert (back, type(back)) == (number, type(number))


def test_nan_is_restored_and_what_only_looks_like_a_mark_is_not():
    assert math.isnan(restored(storable(math.nan)))
    for value in ({"$number": "5"}, {"$number": 5}, {"$number": "1..e+5"}):
        assert restored(value) == value


def test_lone_surrogates_are_spelt_out_and_no_member_is_lost():
    kept = storable({"\ud800": "a\udfff", "\\ud800": 2})
    assert kept == {"\\ud800_": "a\\udfff", "\\ud800": 2}


def test_nesting_without_end_is_cut_with_a_mark():
    body = {}
    body["again"] = body
    assert canonical_body(body)[1].count(b"{") == 100
    assert b"[nested too deeply]" in canonical_body(body)[1]


@pytest.mark.parametrize("value", [b"bytes", {1: 2}, {3}])
def test_what_is_not_json_is_refused(value):
    with pytest.raises(TypeError, match="not JSON"):
        canonical_body({"value": value})
