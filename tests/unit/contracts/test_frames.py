import re
from pathlib import Path

import pytest

from perdure_contracts.entries import End, Log, Start, Wake
from perdure_contracts.frames import (
    BrokenChain,
    Head,
    NewerFormat,
    encode_entry,
    encode_frame,
    follow,
    frame_hash,
)
from perdure_contracts.payloads import Blob
from perdure_contracts.streams import decode_layout

MANUAL = Path(__file__).parents[3] / "docs" / "log.md"


def frame(*entries, previous=""):
    return encode_frame(previous, [encode_entry(entry) for entry in entries])


def follow_first(body):
    return follow(Head(), 7, body, frame_hash(body))


def test_entries_come_back_as_they_went_in():
    entries = [
        Start(index=0, tool="knife", args=Blob.of(b"{}")),
        Log(index=1, start=0, text='\0"\\\n ключ 🔪'),
        End(index=2, start=0, outcome="ok", result='{"sha256":"only text","size":1}'),
    ]
    body = frame(*entries)
    assert follow_first(body) == (Head(7, frame_hash(body), 3), entries)


def test_a_change_to_any_byte_is_noticed():
    body = frame(Log(text="intact"))
    for place in range(len(body)):
        damaged = body[:place] + bytes([body[place] ^ 1]) + body[place + 1 :]
        with pytest.raises(BrokenChain):
            follow(Head(), 1, damaged, frame_hash(body))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "cannot be read"),
        (b"\xff", "cannot be read"),
        (b"[]", "cannot be read"),
        (frame(), "cannot be read"),
        (frame(Wake()).replace(b"wake", b"doze"), "cannot be read"),
        (frame(Wake(), previous="other"), "does not follow"),
        (frame(Wake(index=1)), "numbers its entries"),
        (frame(Wake(), Wake()), "numbers its entries"),
    ],
)
def test_a_frame_that_does_not_come_next_is_refused_with_its_cause(body, cause):
    with pytest.raises(BrokenChain, match=cause):
        follow_first(body)


def test_a_later_releases_formats_are_not_taken_for_damage():
    with pytest.raises(NewerFormat, match="Upgrade"):
        follow_first(b'{"version":2}')
    with pytest.raises(NewerFormat, match="Upgrade"):
        decode_layout(b'{"version":2}')


def test_the_manuals_example_is_a_valid_first_frame():
    example = re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    _, entries = follow_first(example.encode())
    assert [entry.kind for entry in entries[:2]] == ["claim", "create"]
