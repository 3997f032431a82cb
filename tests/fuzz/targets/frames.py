"""The body of a frame. It is refused by name, or else it can be written and read again."""

import contextlib
import json

import pytest
from pydantic import ValidationError

from perdure_contracts import frames
from perdure_contracts.entries import Entry
from perdure_contracts.frames import BrokenChain, Head, NewerFormat
from perdure_contracts.margins import GlossedFrame
from tests.fuzz.specimens import specimens

_ENTRIES = [entry | {"index": 0} for entry in specimens(Entry)]
_REST = {
    "lineage": {"base": 1, "start": [1, "a", 1], "skips": [[1, 2]]},
    "margin": [{"entry": 0, "tool": {"name": "saw"}, "judged": [{"labels": ["a"]}]}],
}
WORDS = "version sha256 size " + " ".join(entry["kind"] for entry in _ENTRIES)
SEEDS = [
    json.dumps({"version": 1, "previous": "", "entries": [entry]} | rest).encode()
    for entry, rest in zip(_ENTRIES, [_REST] + [{}] * len(_ENTRIES), strict=False)
]


def check(data):
    with contextlib.suppress(ValidationError, NewerFormat):
        frames.decode_as(GlossedFrame, data)
    try:
        head, entries = _follow(Head(), data)
    except (BrokenChain, NewerFormat):
        return
    assert [entry.index for entry in entries] == list(range(head.length))
    lineage = frames.decode_frame(data).lineage
    written = frames.encode_frame("", list(map(frames.encode_entry, entries)), lineage)
    again = frames.decode_frame(written)
    assert repr((again.entries, again.lineage)) == repr((entries, lineage))
    with pytest.raises(BrokenChain):
        _follow(head, data)
    with pytest.raises(BrokenChain):
        frames.follow(Head(), 1, data + b" ", head.hash)


def _follow(head, body):
    return frames.follow(head, 1, body, frames.frame_hash(body))
