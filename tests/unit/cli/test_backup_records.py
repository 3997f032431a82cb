import io

import pytest

from perdure_cli.backup.records import BadFile, Reader, Writer
from perdure_contracts.backups import Cut, Header, Message, Stream

HEADER = Header(release="1", nats_version="2.12.0")
STREAM = Stream(name="A", config={"unheard_of": True}, state={})
MESSAGE = Message(stream="A", sequence=2, subject="a", headers={"H": "v"}, body=bytes(range(256)))
CUT = Cut(at=1, ends={"A": 2})


def written(*records):
    Writer(file := io.BytesIO()).write(*records)
    return file.getvalue()


def read(data):
    reader = Reader(io.BytesIO(data), "the.backup")
    return [reader.header, *reader]


WHOLE = written(HEADER, STREAM, b"one", b"two", MESSAGE, CUT)


def test_records_come_back_as_they_were_written():
    assert read(WHOLE) == [HEADER, STREAM, b"one", b"two", MESSAGE, CUT]


def test_a_file_that_is_cut_off_anywhere_is_refused():
    for size in range(WHOLE.index(b"\n") + 1, len(WHOLE)):
        with pytest.raises(BadFile, match=f"the.backup is cut off after {size} bytes"):
            read(WHOLE[:size])


def test_a_change_to_any_byte_is_refused():
    for place, byte in enumerate(WHOLE):
        with pytest.raises(BadFile):
            read(WHOLE[:place] + bytes([byte ^ 1]) + WHOLE[place + 1 :])


def test_a_record_that_is_taken_out_whole_is_missed():
    before, after = len(written(HEADER, STREAM)), len(written(HEADER, STREAM, b"one"))
    with pytest.raises(BadFile, match="damaged"):
        read(WHOLE[:before] + WHOLE[after:])


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"\x1f\x8b" + bytes(100), "is not a perdure backup"),
        (WHOLE.replace(b"backup 1", b"backup 2"), "format 2, .* up to 1. Upgrade perdure"),
        (WHOLE + WHOLE, "damaged"),
        (written(STREAM, CUT), "damaged"),
        (written(HEADER, b"a chunk of no stream", STREAM, CUT), "damaged"),
        (written(HEADER, MESSAGE, STREAM, CUT), "damaged"),
        (written(HEADER, STREAM, STREAM, CUT), "damaged"),
        (written(HEADER, CUT), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_reason(data, complaint):
    with pytest.raises(BadFile, match=complaint):
        read(data)
