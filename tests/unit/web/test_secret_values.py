import base64
import json
from urllib.parse import quote, quote_plus

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure_bus.sealing import Seal
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Refusal
from perdure_contracts.secrets import StoredSecret, handle_of
from perdure_executor.secrets.filling import check_binding
from perdure_executor.secrets.masking import Mask
from perdure_executor.secrets.vault import OpenSecret

HANDLE = handle_of("key")
STORED = StoredSecret(name="key", version=3, hosts=("a.example",), set_at=0)


def mask_of(value):
    mask = Mask()
    mask.hide("key", value)
    return mask


def test_a_sealed_value_opens_with_its_key_and_never_looks_the_same():
    first, second = (Seal("one").close(STORED, "välue") for _ in range(2))
    assert first.sealed != second.sealed
    assert Seal("one").open(first) == "välue"
    with pytest.raises(Refusal, match="another PERDURE_SECRETS_KEY"):
        Seal("two").open(first)


@pytest.mark.parametrize(
    "change", [{"name": "other"}, {"version": 4}, {"hosts": ("b.example",)}, {"sealed": "AA"}]
)
def test_a_stored_secret_that_was_altered_does_not_open(change):
    with pytest.raises(Refusal, match="cannot be decrypted"):
        Seal("one").open(Seal("one").close(STORED, "value").model_copy(update=change))


@pytest.mark.parametrize("spell", [str, quote, quote_plus, repr, json.dumps])
def test_the_usual_spellings_of_a_value_are_masked(spell):
    value = 'a b/c+"d"\\é-0123456789'
    assert mask_of(value).text(spell(value)).strip("'\"") == HANDLE


@pytest.mark.parametrize("before", [b"", b"a", b"ab"])
def test_a_value_inside_base64_is_masked_at_any_offset(before):
    encoded = base64.b64encode(before + b"0123456789abcdef" + b"rest").decode()
    masked = mask_of("0123456789abcdef").text(encoded)
    assert len(masked.replace(HANDLE, "")) <= len(encoded) - 20


def test_each_line_of_a_value_is_masked_and_a_handle_is_left_alone():
    assert mask_of("first line\nsecond line").text("got second line") == f"got {HANDLE}"
    assert mask_of("secret").text(f"{HANDLE} secret") == f"{HANDLE} {HANDLE}"


@given(st.text('n1"\\\n:,é', min_size=1).filter(str.strip))
def test_a_masked_result_is_still_json_of_the_same_shape(value):
    result = Result.ok(json.dumps({"a": [value, 11, None], "b": "\n"}))
    masked = json.loads(mask_of(value).result(result).result)
    assert masked["a"] == [HANDLE, 11, None]


@pytest.mark.parametrize(
    ("hosts", "url", "fault"),
    [
        (("*.example.com",), "https://api.example.com:443", None),
        (("api.example.com:8080",), "http://api.example.com:8080", None),
        (("localhost",), "http://localhost:81", None),
        (("api.example.com",), "http://api.example.com:80", "not encrypted"),
        (("api.example.com:443",), "https://api.example.com:444", "it is bound to"),
        (("example.com",), "https://example.com.evil.example:443", "it is bound to"),
        ((), "https://example.com:443", "bound to no host"),
    ],
)
def test_a_secret_goes_only_to_its_hosts_and_in_the_clear_only_on_purpose(hosts, url, fault):
    arguments = OpenSecret("key", 1, hosts, "value"), httpx.URL(url), url.partition("//")[2]
    if fault is None:
        assert check_binding(*arguments) is None
    else:
        with pytest.raises(Refusal, match=fault):
            check_binding(*arguments)
