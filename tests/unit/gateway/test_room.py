import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.room import Room

LARGE = limits.INLINE_BYTES + 1


def sending(size):
    async def receive():
        return {"type": "http.request", "body": bytes(size)}

    return receive


def test_a_request_past_the_limit_is_refused_until_another_ends():
    room = Room(requests=1)
    with room.taken(sending(0)), pytest.raises(Refusal) as refused, room.taken(sending(0)):
        pass
    assert refused.value.code is Code.OVERLOADED
    with room.taken(sending(0)) as receive:
        assert receive


async def test_large_bodies_keep_out_only_large_bodies_and_only_while_they_are_held():
    room = Room(body_bytes=LARGE)

    async def send(size):
        with room.taken(sending(size)) as receive:
            return len((await receive())["body"])

    with room.taken(sending(LARGE)) as receive:
        await receive()
        with pytest.raises(Refusal, match="too many large requests"):
            await send(LARGE)
        assert await send(100) == 100
    assert await send(LARGE) == LARGE
