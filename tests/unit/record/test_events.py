import math

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_gate.events import redacted
from perdure_gate.redaction import Redactor
from tests.support.planted import as_text, leaks, one, planted

REDACTOR = Redactor("key")
FAKE = "[REDACTED:made_up_by_the_tool_{:010}:0123456789ab]"


def calling(**args):
    return Event.of_call("call", Call(tool=Tool(name="t"), args=args), verdict=Verdict())


def test_it_names_each_field_that_it_changed_and_leaves_the_event_as_it_was():
    token, address = one("github_token").value, one("email").value
    event = calling(plain="ls", nested={"a/b": [1, token]}, by_key={address: 1})
    event.call.result = Returned(text=address)
    before = event.model_copy(deep=True)
    assert redacted(event, REDACTOR).redaction.changed == {
        "/call/args/nested/a~1b/1": ("github_token",),
        "/call/args/by_key": ("email",),
        "/call/result/text": ("email",),
    }
    assert event == before


def test_every_text_is_redacted_and_a_second_time_finds_nothing_more():
    secrets = planted()
    text = as_text(secrets)
    event = calling(text=text, large=text * 30)
    event.call.tool.name = event.call.cwd = event.session = event.by = event.verdict.reason = text
    event.call.session.labels, event.details = (text,), {"text": text}
    once = redacted(event, REDACTOR)
    assert leaks(secrets, once.body()) == []
    twice = redacted(once, REDACTOR)
    assert twice.redaction.changed == once.redaction.changed
    assert twice.redaction.cut == once.redaction.cut


def test_a_workspaces_pattern_cannot_spoil_our_own_words():
    cleaned = redacted(calling(), Redactor("key", {"word": "call|allow|agent"}))
    assert (cleaned.kind, cleaned.source, cleaned.verdict.action) == ("call", "agent", "allow")


def test_many_small_values_are_cut_as_one():
    cleaned = redacted(calling(**{str(n): "word" for n in range(20_000)}), REDACTOR)
    assert len(cleaned.call.args["$value"]) <= limits.RECORD_FIELD_CHARS
    assert list(cleaned.redaction.cut) == ["/call/args"]


def test_what_pydantic_cannot_write_is_kept():
    event = calling(far=math.inf, half="\ud800")
    event.call.result = Returned(text="\ud800")
    assert redacted(event, REDACTOR).body() == event.body()
    assert event.body()["call"]["args"]["far"] == math.inf


@pytest.mark.parametrize(
    "padding",
    [
        lambda address: {"k" * 5_000_000: address},
        lambda address: {"k" * 50_000: [address] * 90},
        lambda address: {"to": address + "".join(map(FAKE.format, range(130_000)))},
    ],
    ids=["a long name", "a long name over many values", "made-up placeholders"],
)
def test_no_argument_makes_a_call_too_large_to_record(padding):
    event = redacted(calling(**padding(one("email").value)), REDACTOR)
    assert len(event.model_dump_json()) < 2 * limits.RECORD_VALUE_CHARS
    assert event.redaction.changed


def test_a_secret_that_a_guard_did_not_know_is_taken_out_of_its_pointers():
    stored = "horse/battery~staple"
    sent = redacted(calling(**{stored: one("email").value}), REDACTOR)
    assert "battery" in str(sent.redaction.changed)
    assert "battery" not in redacted(sent, Redactor("key", secrets=[stored])).model_dump_json()


def test_a_persons_address_stays_only_where_it_says_who_did_something():
    address = one("email").value
    event = redacted(Event(kind="person", at=1, by=address, name=address, text=address), REDACTOR)
    assert (event.by, event.name, [*event.redaction.changed]) == (address, address, ["/text"])
    event = redacted(Event(kind="token", at=1, by=f"app/Type/{address}", name=address), REDACTOR)
    assert [*event.redaction.changed] == ["/by", "/name"]


def test_a_name_that_was_harmless_is_not_once_it_is_a_stored_secret():
    event = Event(kind="report", at=1, name="correct horse battery")
    assert redacted(event, REDACTOR).name == event.name
    assert "horse" not in redacted(event, Redactor("key", secrets=[event.name])).name
