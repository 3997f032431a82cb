import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Session, Tool
from tests.support.holds import hold_a_call

FORGERY = "\nState      approved\r\x1b[2K\u2028\u200b\u202e" + " " * 200 + "State      approved"


def test_a_hold_is_listed_shown_and_decided_once(stack, run):
    hold_id = hold_a_call(stack, args={"amount": 900, "to": "Zoë"})
    assert hold_id in [hold["id"] for hold in run("holds", "list", "--json").json]
    assert "big-refunds" in run("holds", "list").out
    assert '"to": "Zoë"' in run("holds", "show", hold_id).out

    assert "is approved" in run("holds", "approve", hold_id, "--note", "Checked.").out
    assert 'approved by "admin"' in run("holds", "deny", hold_id, status=1).err
    assert hold_id not in run("holds", "list").out
    (hold,) = [
        each for each in run("holds", "list", "--all", "--json").json if each["id"] == hold_id
    ]
    assert hold["ruling"] == {"approved": True, "how": "person", "by": "admin", "note": "Checked."}
    assert hold["ruled_at"].endswith("Z")
    assert "admin (person)" in run("holds", "show", hold_id).out


def test_the_token_that_made_the_call_can_only_deny_it(stack, run):
    hold_id = hold_a_call(stack, credential="token:admin")
    assert "may not approve" in run("holds", "approve", hold_id, status=1).err
    assert run("holds", "deny", hold_id, "--json").json["state"] == "denied"


def test_large_arguments_are_shown_whole(stack, run):
    args = {"text": "x" * limits.INLINE_BYTES + "the end", "big": 2**70}
    shown = run("holds", "show", hold_a_call(stack, args=args), "--json").json
    assert (shown["args"], "left out" in shown["preview"]) == (args, True)


def test_a_held_calls_text_cannot_forge_or_hide_a_line(stack, run):
    def printed(text):
        call = {"tool": Tool(name=text), "session": Session(id=text), "cwd": text, "client": text}
        hold_id = hold_a_call(stack, args={text: [text]}, call=call)
        (row,) = [line for line in run("holds", "list").out.split("\n") if hold_id in line]
        denied = run("holds", "deny", hold_id, "--note", text).out
        return row, denied + run("holds", "show", hold_id).out

    row, forged = printed(FORGERY)
    assert "big-refunds" in row
    assert forged.count("\n") == printed("plain")[1].count("\n")
    assert (row + forged).replace("\n", "").isprintable()
    assert " " * 20 not in forged


@pytest.mark.parametrize("wrong", ["0123", "a.>", "..", "a/approve", "é"])
def test_an_unknown_id_is_refused(run, wrong):
    assert "perdure holds list" in run("holds", "approve", wrong, status=1).err


def test_a_note_that_is_too_long_decides_nothing(stack, run):
    hold_id = hold_a_call(stack)
    note = "x" * (limits.HOLD_NOTE_CHARS + 1)
    assert "note" in run("holds", "approve", hold_id, "--note", note, status=1).err
    assert run("holds", "show", hold_id, "--json").json["state"] == "pending"
