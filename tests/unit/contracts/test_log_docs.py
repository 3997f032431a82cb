"""docs/log.md against the contracts."""

import re
from pathlib import Path
from typing import get_args

from perdure_contracts import policy, streams
from perdure_contracts.entries import Entry

PAGE = (Path(__file__).parents[3] / "docs/log.md").read_text()


def test_every_kind_of_entry_is_listed_with_its_fields():
    rows = re.findall(r"^\| `(\w+)` \|(?: Event| Command| Note)? \|(.*?)\|", PAGE, re.M)
    branch = re.search(r"A branch's fields are (.*?)\.", PAGE)[1]
    listed = {
        kind: set(re.findall(r"`(\w+)`", fields.replace("a branch's fields", branch)))
        for kind, fields in rows
    }
    assert listed == {
        model.model_fields["kind"].default: model.model_fields.keys() - {"kind", "index", "at"}
        for model in get_args(get_args(Entry)[0])
    }


def test_every_stream_and_bucket_is_listed():
    names = (*streams.BUCKETS, streams.BLOBS, streams.SEGMENTS, streams.AUDIT, streams.ARCHIVE)
    names += (streams.HOLDS, streams.UNSETTLED, streams.RECORD)
    rows = re.findall(r"^\| (.*?) \| (?:Stream|Object store|Key-value) \|", PAGE, re.M)
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == {*names, policy.POLICY}
