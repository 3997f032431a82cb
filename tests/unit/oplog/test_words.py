import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perdure_contracts.entries import End, Log, Start
from perdure_contracts.payloads import Blob, Failure
from perdure_oplog.words import fold, words_of


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow], database=None)
@given(st.text(), st.booleans())
def test_a_string_in_a_payload_is_found_however_it_was_escaped(text, only_ascii):
    args = json.dumps({"text": text}, ensure_ascii=only_ascii)
    assert fold(text) in words_of(Start(tool="knife", args=args))


@pytest.mark.parametrize(
    "args", ['"\\ud800 needle"', '"needle\\', "\\u12 needle", "[" * 9999 + "needle"], ids=len
)
def test_a_payload_that_is_not_sound_json_is_still_searched(args):
    assert b"needle" in words_of(Start(tool="knife", args=args))


def test_a_backslash_in_plain_text_is_no_escape():
    assert fold("C:\\new") in words_of(Log(text="c:\\new"))


def test_a_failure_is_searched_but_no_blob_and_no_match_spans_two_fields():
    blob = Blob.of(b"[]")
    words = words_of(End(start=0, outcome="error", error=Failure.of("Ab", "Cd"), changes=blob))
    assert fold("ab") in words
    assert fold("cd") in words
    assert all(fold(text) not in words for text in ("abcd", "ab cd", "ab\ncd", blob.sha256))
