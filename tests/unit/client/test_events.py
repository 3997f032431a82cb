import pytest

from perdure._events import read_events

STREAM = ':\n\nid: 7\nevent: progress\ndata: "é\u2028: x"\n\nevent: result\ndata: "cut sh'.encode()


@pytest.mark.parametrize("size", [1, 5, len(STREAM)])
async def test_only_whole_events_are_read_however_the_bytes_arrive(size):
    async def chunks():
        for start in range(0, len(STREAM), size):
            yield STREAM[start : start + size]

    assert [event async for event in read_events(chunks())] == [("progress", 7, '"é\u2028: x"')]
