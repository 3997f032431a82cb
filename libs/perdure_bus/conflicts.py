"""Compare-and-set on the last sequence of a subject."""

from nats.js import JetStreamContext
from nats.js.api import Header
from nats.js.errors import APIError

# JetStream's error codes
WRONG_LAST_SEQUENCE = 10071
EARLIER_WRITE_IN_FLIGHT = 10164


async def publish_after(
    jetstream: JetStreamContext, subject: str, after: int, body: bytes, *, replace: bool = False
) -> int | None:
    """Store a message if its subject still ends at sequence `after`, and return its sequence.

    With `replace`, the subject's earlier messages go in the same step.
    """
    headers = {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(after)}
    if replace:
        headers[Header.ROLLUP.value] = "sub"
    try:
        return (await jetstream.publish(subject, body, headers=headers)).seq
    except APIError as error:
        if error.err_code not in (WRONG_LAST_SEQUENCE, EARLIER_WRITE_IN_FLIGHT):
            raise
        return None
