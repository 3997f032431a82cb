"""The bound on what one gateway holds for its callers: requests, and their large bodies."""

import contextlib
from collections.abc import Iterator

from starlette.types import Message, Receive

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal


class Room:
    def __init__(
        self, requests: int = limits.GATEWAY_REQUESTS, body_bytes: int = limits.GATEWAY_BODY_BYTES
    ) -> None:
        self._requests = requests
        self._body_bytes = body_bytes

    @contextlib.contextmanager
    def taken(self, receive: Receive) -> Iterator[Receive]:
        """Room for one request, whose body must be read through what this yields."""
        if not self._requests:
            raise Refusal(Code.OVERLOADED, "The gateway has too many requests. Try again later.")
        size = 0

        async def receive_within_room() -> Message:
            nonlocal size
            message = await receive()
            size += (more := len(message.get("body", b"")))
            self._body_bytes -= more
            # Large bodies must not keep out the small ones.
            if more and self._body_bytes < 0 and size > limits.INLINE_BYTES:
                detail = "The gateway holds too many large requests. Try again later."
                raise Refusal(Code.OVERLOADED, detail)
            return message

        self._requests -= 1
        try:
            yield receive_within_room
        finally:
            self._requests += 1
            self._body_bytes += size
