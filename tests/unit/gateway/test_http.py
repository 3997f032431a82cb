import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure_contracts import http
from perdure_contracts.names import is_printable
from perdure_contracts.problems import Refusal

keys = st.text(st.characters() | st.sampled_from(' "\\%'), min_size=1, max_size=40)


@given(keys.filter(is_printable))
def test_a_key_survives_a_header(key):
    on_the_wire = http.encode_key(key).encode("ascii").strip()
    assert http.decode_key(on_the_wire) == key


@pytest.mark.parametrize("key", ["order-17", "100%", "a%20b", "заказ 17", '"a" b', "a\\n"])
def test_a_key_typed_straight_into_a_header_is_that_key(key):
    assert http.decode_key(key.encode()) == key


@pytest.mark.parametrize("value", [b"", b'""', b"\xff", b"a\tb", b'"\\ud800"', b"k" * 257])
def test_a_header_that_holds_no_usable_key_is_refused(value):
    with pytest.raises(Refusal, match=r"[Kk]ey"):
        http.decode_key(value)


@pytest.mark.parametrize("text", ["null", '{"a":"}"}', '":"', "1.10", "1" + "0" * 40])
def test_a_result_is_carried_as_the_very_same_text(text):
    body = http.wrap_result(text.encode())
    assert json.loads(body) == {"result": json.loads(text)}
    assert http.unwrap_result(body.decode()) == text


def test_an_instant_is_shown_to_the_microsecond_even_past_the_end_of_the_calendar():
    assert http.rfc3339(1_700_000_000_000_001) == "2023-11-14T22:13:20.000001Z"
    assert http.rfc3339(2**63) == "9999-12-31T23:59:59.999999Z"
