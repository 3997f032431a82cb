"""A search that runs out of time gives a short page, or an empty one."""

from unittest import mock

from perdure._record import Record


async def test_the_last_few_are_found_past_short_and_empty_pages():
    pages = [
        {"entries": entries, "more": True, "reached": reached, "newest": 99, "is_current": True}
        for entries, reached in [([90], 70), ([], 40), ([30, 20], 20), ([100], 100)]
    ]
    api = mock.Mock(get=mock.AsyncMock(side_effect=pages))
    following = Record(api).follow(3)
    assert [await anext(following) for _ in range(4)] == [20, 30, 90, 100]
    asked = [(each.kwargs.get("before"), each.kwargs.get("after")) for each in api.get.mock_calls]
    assert asked == [(None, None), (70, None), (40, None), (None, 99)]
