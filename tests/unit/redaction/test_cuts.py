"""Wherever a text was cut before it was searched, no piece of a secret is recorded."""

import json
import random
import string

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.payloads import Failure, storable
from perdure_contracts.record import Event
from perdure_gate.cleaning import clean_failure
from perdure_gate.events import redacted
from perdure_gate.redaction import Redactor
from perdure_gate.redaction.cuts import widened
from tests.support.planted import Planted, planted

PIECE = 8
PROSE = "so it goes. " * 20_000


def phrase(words, seed=0):
    rng = random.Random(f"{words} {seed}")
    return " ".join("".join(rng.choices(string.ascii_uppercase, k=5)) for _ in range(words))


STORED = [phrase(4), phrase(300), "\n".join(phrase(8, n) for n in range(30))]
SERVICE = Redactor("key", secrets=STORED)


def across_the_cut(text, chars, length):
    """Texts of which `storable` keeps a part of `text`, on one side of the cut or the other."""
    for kept in {len(text) // 4, len(text) // 2, len(text) - 3}:
        before = PROSE[: chars // 2 - kept - 1]
        yield f"{before} {text} {PROSE[:length]}"
        yield f"{PROSE[:length]} {text} {before}"


def pieces_in(stored, value):
    lines = [line for line in value.splitlines() if not line.startswith("-----")]
    pieces = {line[at : at + PIECE] for line in lines for at in range(len(line) - PIECE + 1)}
    return {piece for piece in pieces if piece in stored}


def test_no_piece_of_any_secret_stays_in_a_long_error_or_where_an_agent_passes_it_on():
    secrets = [*planted(seed=0), *(Planted("stored", each, each) for each in STORED)]
    left_by_the_search = set()
    for secret in secrets:
        for text in across_the_cut(secret.text, limits.ERROR_CHARS, limits.ERROR_CHARS):
            error = Failure.of("ValueError", text)
            call = Call(tool=Tool(name="t"), args={"why": [error.message]})
            event = redacted(Event.of_call("result", call, error=error), SERVICE)
            kept = [event.error.message, event.call.args["why"][0]]
            kept.append(clean_failure(error, SERVICE).message)
            assert not pieces_in(" ".join(kept), secret.value), secret.kind
            assert set(event.redaction.cut) == {"/error/message", "/call/args/why"}
            if pieces_in(SERVICE.text(error.message).value, secret.value):
                left_by_the_search.add(secret.kind)
    assert left_by_the_search >= {"github_token", "private_key", "jwt", "stored"}


@pytest.mark.parametrize("stored", STORED, ids=["short", "a long line", "many lines"])
def test_no_piece_of_a_stored_secret_stays_in_what_a_guard_cut_without_knowing_it(stored):
    length = limits.RECORD_VALUE_CHARS
    for most, is_result in ((limits.RECORD_FIELD_CHARS, False), (length, True)):
        for text in across_the_cut(stored, most - 200, length):
            args = {} if is_result else {"content": text}
            call = Call(source="hook", tool=Tool(name="t"), args=args)
            call.result = Returned(text=text) if is_result else None
            sent = redacted(Event.of_call("result", call), Redactor("key"))
            assert pieces_in(sent.model_dump_json(), stored) or len(stored) < 4 * PIECE
            recorded = redacted(sent, SERVICE)
            assert not pieces_in(recorded.model_dump_json(), stored)
            assert recorded.redaction.cut == sent.redaction.cut


def test_a_key_in_json_is_followed_past_its_escaped_line_ends():
    key = next(each for each in planted(seed=0) if each.value.startswith("-----"))
    body = "\n".join(line for line in key.value.splitlines()[1:-1] * 8)
    for written in (body, json.dumps(body), body.replace("\n", "\r\n    ")):
        text = f"It failed. [9 characters left out] {written}\n-----END"
        assert not pieces_in(widened(text), key.value)


def test_the_rest_stays_and_the_count_is_right():
    text = PROSE[:20_000]
    head, count, tail = (
        widened(storable(text, 8000))
        .replace("[", "|")
        .replace(" characters dropped]", "|")
        .split("|")
    )
    assert text.startswith(head[:-1])
    assert text.endswith(tail[1:])
    assert len(head[:-1]) + int(count) + len(tail[1:]) == len(text)
    assert int(count) < 12_000 + 2 * limits.CUT_MARGIN_CHARS + 20


def test_a_text_of_nothing_but_cuts_does_not_grow():
    text = "x [1 characters left out] y" * 10_000
    assert len(widened(text)) <= len(text)
    assert widened(widened(text)) == widened(text)


@pytest.mark.parametrize(
    ("source", "kind"), [("hook", "shell"), ("hook", "write"), ("mcp", "mcp"), ("agent", "shell")]
)
def test_a_made_up_cut_hides_no_argument(source, kind):
    args = {"command": "rm -rf /srv # [1 characters left out] "}
    call = Call(source=source, tool=Tool(name="t", kind=kind), args=args)
    sent = redacted(Event.of_call("call", call), Redactor("key"))
    assert redacted(sent, SERVICE).call.args == args
