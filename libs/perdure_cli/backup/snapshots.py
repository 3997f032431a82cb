"""One stream's snapshot, out of JetStream and into it.

The server drops a transfer that is silent for five seconds, and a pipe may stall for longer. So
while the file's end stalls, both directions keep a trickle going.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from nats.aio.client import Client
from nats.errors import NoRespondersError

from perdure_bus.patience import Patience
from perdure_cli.backup.jetstream import Document, ask, checked, patiently
from perdure_cli.backup.places import off_loop
from perdure_cli.backup.records import BadFile, Writer
from perdure_contracts import limits
from perdure_contracts.backups import Stream
from perdure_contracts.problems import Code, Refusal

ABANDONED_SECONDS = 6
"""By then the server has dropped a transfer whose client was killed."""

_CHUNK_BYTES = 64 * limits.KIB
_TRICKLE_SECONDS = 1
_TRICKLES = limits.STALL_SECONDS // _TRICKLE_SECONDS

# In a cluster, the server's answer can reach us before its subscription reaches our own server.
_until_heard = Patience(ABANDONED_SECONDS, when=lambda error: isinstance(error, NoRespondersError))


async def save(nats: Client, name: str, writer: Writer) -> Stream:
    inbox = await nats.subscribe(nats.new_inbox())
    request = {"deliver_subject": inbox.subject, "no_consumers": True, "chunk_size": _CHUNK_BYTES}
    answer = await ask(nats, f"STREAM.SNAPSHOT.{name}", request)
    stream = Stream(name=name, config=answer["config"], state=answer["state"])

    writing = off_loop(writer.write, stream)
    backlog: list[bytes] = []
    while (chunk := await inbox.next_msg(limits.UNAVAILABLE_SECONDS)).data:
        backlog.append(chunk.data)
        await asyncio.wait([writing], timeout=_TRICKLE_SECONDS)
        if writing.done():
            await writing
            writing = off_loop(writer.write, *backlog)
            backlog = []
        elif len(backlog) > _TRICKLES:
            raise _stalled("output has taken")
        if chunk.reply:
            await chunk.respond(b"")
    await writing
    await inbox.unsubscribe()

    outcome = chunk.headers or {}
    if outcome.get("Status", "204") != "204":
        detail = f"NATS broke off its snapshot of {name}: {outcome.get('Description')}. Try again."
        raise Refusal(Code.UNAVAILABLE, detail)
    await off_loop(writer.write, *backlog)
    return stream


async def load(
    nats: Client, config: Document, state: Document, chunks: AsyncIterator[bytes]
) -> None:
    """Create a stream from its snapshot."""
    request = {"config": config, "state": state}
    answer = await patiently(ask, nats, f"STREAM.RESTORE.{config['name']}", request)

    async def send(data: bytes, seconds: float = limits.UNAVAILABLE_SECONDS) -> bytes:
        return (await nats.request(answer["deliver_subject"], data, seconds)).data

    try:
        async for piece in _never_silent(chunks):
            if complaint := await _until_heard(send, piece):
                detail = f"NATS refused the snapshot of {config['name']}: {complaint.decode()}."
                raise Refusal(Code.UNAVAILABLE, detail)
    except BadFile:
        # End the transfer, or part of the stream could appear after we have cleared up.
        with contextlib.suppress(NoRespondersError):
            await send(b"")
        raise
    # The server may unpack it all only now.
    checked(await send(b"", limits.UNPACK_SECONDS))


async def _never_silent(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The same bytes. The last few are held back, to be given one by one during a stall."""
    reserve = b""
    while True:
        reading = asyncio.ensure_future(anext(chunks, None))
        while not (await asyncio.wait([reading], timeout=_TRICKLE_SECONDS))[0]:
            if not reserve:
                raise _stalled("input has given")
            yield reserve[:1]
            reserve = reserve[1:]
        if (chunk := reading.result()) is None:
            break
        reserve += chunk
        if len(reserve) > _TRICKLES:
            yield reserve[:-_TRICKLES]
            reserve = reserve[-_TRICKLES:]
    if reserve:
        yield reserve


def _stalled(what: str) -> Refusal:
    return Refusal(Code.UNAVAILABLE, f"The {what} nothing for too long. Use a file, not a pipe.")
