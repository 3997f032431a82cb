"""Placeholders, JSON, bytes and streams."""

import hashlib
import json
import random
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.redaction import HOSTILE
from perdure_contracts import limits
from perdure_gate.redaction import PLACEHOLDER, Redactor, Span
from perdure_gate.redaction.escapes import unescaped
from tests.support.planted import as_text, card, leaks, one, planted, private_key

KEY = "k" * 32
redactor = Redactor(KEY)
SECRETS = planted(0)
TOKEN = one("github_token", 0).value
CARD = card("4", 16, random.Random(0))
WINDOW = limits.REDACTION_WINDOW_BYTES
TAG = redactor.placeholder("github_token", TOKEN)


def test_a_value_has_one_placeholder_in_a_workspace_and_another_elsewhere():
    assert redactor.text(f"{TOKEN} {TOKEN}") == (f"{TAG} {TAG}", ("github_token",))
    assert Redactor(KEY).text(TOKEN).value == TAG
    assert Redactor("other").text(TOKEN).value != TAG
    assert redactor.text(one("github_token", 1).value).value != TAG


@pytest.mark.parametrize(
    "spellings",
    [
        (CARD, "-".join(CARD[at : at + 4] for at in range(0, 16, 4))),
        ("Ann@Example.com", "ann%40example.com", r'"ann\u0040example.com"'),
        ("(415) 555-2671", "+1 415 555 2671"),
        ("password='a\"b/1'", r'{"password": "a\"b\/1"}'),
    ],
)
def test_a_value_has_one_placeholder_however_it_is_spelt(spellings):
    assert len({PLACEHOLDER.search(redactor.text(each).value)[0] for each in spellings}) == 1


def test_text_that_was_already_redacted_is_unchanged():
    for text in (as_text(SECRETS), json.dumps([each.text for each in SECRETS]), CARD + TOKEN):
        once = redactor.text(text).value
        assert redactor.text(once) == (once, ())
        assert Redactor("other", {"word": "REDACTED|[0-9a-f]{12}"}).text(once) == (once, ())


def test_a_private_key_in_a_json_string_is_redacted_whole_and_the_json_parses():
    key = private_key()
    cleaned = redactor.text(json.dumps({"pem": key + "\n", "id": 7})).value
    assert json.loads(cleaned) == {"pem": redactor.text(key).value + "\n", "id": 7}
    assert PLACEHOLDER.fullmatch(redactor.text(key).value)


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_private_key_as_a_list_of_lines_is_redacted_line_by_line(ending):
    lines = [line + ending for line in private_key().splitlines()]
    cleaned = json.loads(redactor.text(json.dumps(lines, indent=1)).value)
    assert [bool(PLACEHOLDER.fullmatch(line.strip())) for line in cleaned] == [True] * len(lines)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("depth", range(4))
def test_json_stays_valid_at_every_depth(depth, indent):
    value = {"card": int(CARD), "cards": [1, int(CARD)], TOKEN: "é\nann@example.com", "n": 1.5}
    text = json.dumps(value | {"password": 'a"b\\', "pin_password": 1234}, indent=indent)
    for _ in range(depth):
        text = json.dumps({"inner": text})
    cleaned = json.loads(redactor.text(text).value)
    for _ in range(depth):
        cleaned = json.loads(cleaned["inner"])
    number = redactor.placeholder("card_number", CARD)
    assert cleaned == {
        "card": number,
        "cards": [1, number],
        TAG: "é\n" + redactor.placeholder("email", "ann@example.com"),
        "n": 1.5,
        "password": redactor.placeholder("password", 'a"b\\'),
        "pin_password": redactor.placeholder("password", "1234"),
    }


def test_a_number_gets_quotes_only_where_it_is_json():
    number = redactor.placeholder("card_number", CARD)
    assert redactor.text(f"1,{CARD},2").value == f"1,{number},2"
    assert redactor.text(f'INFO {{"n": {CARD}}}').value == f'INFO {{"n": "{number}"}}'
    assert redactor.text(CARD).value == number
    assert redactor.value(int(CARD)).value == number


@pytest.mark.parametrize("number", ["nan", "inf", "-inf"])
@pytest.mark.parametrize("pattern", ["aN", "ty"])
def test_a_number_that_only_python_writes_does_not_cost_the_rest_of_its_value(number, pattern):
    cleaned = Redactor("k" * 32, {"part": pattern}).value({"password": float(number), "rows": 1})
    assert cleaned.value["rows"] == 1


def test_a_value_is_not_changed_in_place_and_a_clean_one_is_not_copied():
    value, clean = {"a": [TOKEN]}, {"a": [1, None, "b"]}
    assert redactor.value(value) == ({"a": [TAG]}, ("github_token",))
    assert value == {"a": [TOKEN]}
    assert redactor.value(clean).value is clean


def test_a_value_too_deep_to_read_is_not_let_through():
    value = [TOKEN]
    for _ in range(100_000):
        value = [value]
    assert redactor.value(value).findings == ("too_large",)


PIECES = [
    *"\"'\\\n :,=@{}[]é\0",
    *("password", "password=", '"token": ', "--password ", "://a:", "\\n", "\\u00", "hunter2"),
    *("ann@example.com", CARD, TOKEN, TAG, *private_key().splitlines()[::4], "x", "12"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
json_values = st.recursive(
    texts | st.sampled_from([None, True, 12, -1.5e12, int(CARD), -int(CARD)]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(texts | st.just("password"), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)
greedy = Redactor(KEY, {"rest": r"x.*", "digits": r"2\W*", "word": "rue|u0"}, ['", "password'])


def shape(value):
    if isinstance(value, dict):
        return "object"  # Keys may come to be the same.
    return [shape(each) for each in value] if isinstance(value, list) else "scalar"


@settings(max_examples=200, deadline=None, derandomize=True, phases=[Phase.generate])
@given(json_values, st.sampled_from([None, 1]), st.booleans())
def test_no_pattern_can_break_json(value, indent, ascii_only):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    for each in (redactor, greedy):
        cleaned = each.json(text).value
        assert shape(json.loads(cleaned)) == shape(value)
        assert TOKEN not in cleaned


def test_all_other_bytes_stay_as_they_were():
    before, after = b"\xef\xbb\xbf\xff\xfe\x80\0a\r\n", b"\x80\r\n\xc3\\"
    assert redactor.data(before + TOKEN.encode() + after).value == before + TAG.encode() + after
    assert redactor.text(f"\ud800é{TOKEN}\udfff").value == f"\ud800é{TAG}\udfff"
    noise = random.Random(0).randbytes(100_000)
    assert redactor.data(noise) == (noise, ())


@pytest.mark.parametrize("mark", ["\ufeff", ""])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_and_stays_utf_16(encoding, mark):
    def wide(word):
        return f"{mark}Token 𝄞\ud800 {word}\r\n".encode(encoding, "surrogatepass") + b"!"

    assert redactor.data(wide(TOKEN)) == (wide(TAG), ("github_token",))


def test_bytes_that_only_begin_as_utf_16_does_are_still_read():
    assert redactor.data(b"\xff\xfe " + TOKEN.encode()).value == b"\xff\xfe " + TAG.encode()


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(limits, "REDACTION_WINDOW_BYTES", 3000)
    monkeypatch.setattr(limits, "REDACTION_VALUE_BYTES", 1000)


@pytest.mark.parametrize("size", [1, 777, 100_000])
def test_a_token_that_straddles_two_chunks_or_windows_is_redacted(size, request):
    text = json.dumps([as_text(SECRETS), int(CARD), "\\" * 999] * 3).encode()
    whole = redactor.data(text)
    request.getfixturevalue("small_windows")
    stream = redactor.stream()
    parts = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    assert (b"".join(parts) + stream.close(), stream.findings) == whole
    assert leaks(SECRETS, whole.value) == []


@pytest.mark.parametrize("edge", [8 * limits.KIB, WINDOW - limits.REDACTION_VALUE_BYTES, WINDOW])
def test_a_token_is_found_across_each_real_edge(edge):
    before, after = "a b\n" * (edge // 4 - 5), "\nc d" * 50_000
    assert redactor.text(before + TOKEN + after).value == before + TAG + after


def test_a_stream_holds_back_no_more_than_a_window(small_windows):
    stream, held = redactor.stream(), 0
    for _ in range(100):
        held += 500 - len(stream.feed(b"x" * 500))
        assert held <= limits.REDACTION_WINDOW_BYTES


def test_a_pause_gives_out_whole_lines_but_no_part_of_a_key():
    key, stream = private_key().encode(), redactor.stream()
    assert stream.feed(f"one\n{TOKEN[:9]}".encode()) + stream.pause() == b"one\n"
    assert (
        stream.feed(f"{TOKEN[9:]}\n".encode() + key[:200]) + stream.pause() == f"{TAG}\n".encode()
    )
    assert stream.feed(key[200:]) + stream.close() == redactor.data(key).value


@pytest.mark.parametrize("unit", HOSTILE)
def test_no_run_of_near_misses_hides_a_token(unit):
    assert TOKEN not in redactor.text(f"{unit * 300} {TOKEN}").value


def test_past_the_limit_only_a_digest_is_kept(monkeypatch):
    monkeypatch.setattr(limits, "REDACTION_BYTES", 1000)
    assert redactor.text(TOKEN.ljust(1000)).value == TAG + " " * (1000 - len(TOKEN))
    text = TOKEN.ljust(1001)
    kept, findings = redactor.text(text)
    assert findings == ("too_large",)
    assert kept.endswith(f"] 1001 bytes, SHA-256 {hashlib.sha256(text.encode()).hexdigest()}")
    assert redactor.text(kept) == (kept, ())
    assert redactor.value([text]).value.startswith("[REDACTED:too_large:")


def test_another_finders_spans_get_the_same_placeholders_and_spare_those_that_stand():
    text = f"é Ann Lee {TAG} Bo"
    spans = [Span(2, 5, "name"), Span(2, 9, "name"), Span(12, len(text), "address")]
    name, address = redactor.placeholder("name", "Ann Lee"), redactor.placeholder("address", " Bo")
    assert redactor.replace(text, spans) == (f"é {name} {TAG}{address}", ("address", "name"))


@given(st.lists(st.sampled_from([*'\\\\\\""nt/aé', "u0022", "u005c", "u000a", "u00"])))
def test_escapes_are_undone_as_if_one_by_one_from_the_left(parts):
    def meaning(match):
        return "\0" if match[0] == '"' else json.loads(f'"{match[0]}"')

    text = "".join(parts)
    one_by_one = re.sub(r'"|\\(?:["\\/nt]|u[0-9a-f]{4})', meaning, text)
    assert unescaped(text.encode()) == one_by_one.encode()
