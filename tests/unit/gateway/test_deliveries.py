import json

import pytest

from perdure_contracts.problems import Refusal
from perdure_gateway.deliveries import delivered_value

FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("body", "content_type", "value"),
    [
        (b'{"a": [1]}', "application/json; charset=utf-8", {"a": [1]}),
        (b'{"a": "b=c"}', FORM, {"a": "b=c"}),
        (b"", "application/json", None),
        (b"a=1&b=caf%C3%A9+au+lait&a=2&c=", FORM, {"a": ["1", "2"], "b": "café au lait", "c": ""}),
        (b"go ahead\n", "text/plain", "go ahead\n"),
        (b"NaN", "", "NaN"),
    ],
)
def test_a_body_becomes_a_value(body, content_type, value):
    assert json.loads(delivered_value(body, content_type)) == value


@pytest.mark.parametrize(
    ("body", "content_type", "words"),
    [
        (b'{"a":', "application/json", "not JSON"),
        (b"\xff", "text/plain", "not UTF-8"),
        (b"a=%FF", FORM, "not UTF-8"),
        (b"--x--", "multipart/form-data; boundary=x", "no multipart"),
    ],
)
def test_a_body_that_would_lose_its_meaning_is_refused(body, content_type, words):
    with pytest.raises(Refusal, match=words):
        delivered_value(body, content_type)
