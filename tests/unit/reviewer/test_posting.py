import httpx
import pytest

from perdure_contracts import limits
from perdure_reviewer.posting import Receiver, pause_after


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [("30", 30), ("9" * 5000, limits.ANNOUNCE_PAUSE_SECONDS), ("soon", 0.25)],
    ids=["seconds", "too long", "unreadable"],
)
async def test_a_receiver_that_asks_for_a_pause_gets_it_within_the_limit(asked, seconds):
    limited = httpx.MockTransport(lambda _: httpx.Response(429, headers={"Retry-After": asked}))
    async with httpx.AsyncClient(transport=limited) as client:
        attempt = await Receiver("URL", "http://127.0.0.1/hook", None).post(client, "name", b"{}")
    assert (attempt.outcome, pause_after(1, attempt.retry_after)) == ("failed", seconds)
