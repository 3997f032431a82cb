"""A workspace's own patterns and stored secrets."""

import base64
import json
from urllib.parse import quote

import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_gate.redaction import Redactor
from tests.support.planted import one

VALUE = 'open "sesame"/ü'


def test_a_pattern_replaces_its_match_or_its_value_group():
    redactor = Redactor("k", {"employee": r"\bEMP-\d{6}\b", "room": r"room (?P<value>\pL+)"})
    employee, room = (
        redactor.placeholder("employee", "EMP-123456"),
        redactor.placeholder("room", "Ü"),
    )
    assert redactor.value(["a\nEMP-123456 in room Ü.", "EMP-1"]) == (
        [f"a\n{employee} in room {room}.", "EMP-1"],
        ("employee", "room"),
    )


def test_a_pattern_that_has_matched_often_stops_looking_far_for_a_longer_match():
    redactor, gap = Redactor("k", {"own": "a.*b|a"}), " " * 3 * limits.PATTERN_REACH_BYTES
    short, long = (redactor.placeholder("own", each) for each in ("a", f"a{gap}b"))
    assert redactor.text(f"a{gap}b").value == long
    often = "a\n" * limits.FAR_MATCHES
    assert redactor.text(f"{often}a{gap}b").value == f"{often}a{gap}b".replace("a", short)


def test_however_often_a_pattern_has_matched_a_long_or_distant_match_is_found_whole():
    redactor = Redactor("k", {"own": r"<x*>|y+"})
    lengths = [1] * limits.FAR_MATCHES + [n * limits.PATTERN_REACH_BYTES for n in (1, 2, 5)]
    for form in ("<{}>".format, lambda run: run.replace("x", "y")):
        matches = [(" " * length, form("x" * length)) for length in lengths]
        cleaned = redactor.text("".join(gap + match for gap, match in matches)).value
        assert cleaned == "".join(gap + redactor.placeholder("own", m) for gap, m in matches)


@pytest.mark.parametrize(
    ("patterns", "advice"),
    [
        ({"Employee ID": "a"}, "small letters, digits and _"),
        ({"id": "(?<=a)b"}, "no look-around"),
        ({"id": "a("}, "missing \\)"),
        ({"id": r"\d*"}, "matches the empty text"),
        ({"id": "a" * 1001}, "over 1,000 characters"),
        ({f"id{number}": "a" for number in range(101)}, "may have 100 patterns"),
    ],
)
def test_a_wrong_pattern_is_refused_with_advice(patterns, advice):
    with pytest.raises(Refusal, match=advice):
        Redactor("k", patterns)


@pytest.mark.parametrize("spell", [str, quote, lambda text: json.dumps(text)[1:-1]])
def test_a_stored_secret_has_one_placeholder_in_every_spelling(spell):
    redactor = Redactor("k", secrets=[VALUE + "\n", "open "])
    tag = redactor.placeholder("stored_secret", VALUE)
    assert redactor.text(f"x{spell(VALUE)}y open ") == (f"x{tag}y open ", ("stored_secret",))
    assert redactor.value({"a": json.dumps([spell(VALUE)])}).value == {"a": json.dumps([tag])}


def test_a_stored_secret_is_found_inside_base64():
    text = base64.b64encode(f"user:{VALUE}".encode()).decode()
    assert Redactor("k", secrets=[VALUE]).text(text).findings == ("stored_secret",)


def test_a_stored_token_has_the_placeholder_that_it_has_on_a_machine_without_it():
    token = one("github_token").value
    assert Redactor("k", secrets=[token]).text(token) == (
        Redactor("k").text(token).value,
        ("github_token", "stored_secret"),
    )
