"""Taking a backup: a snapshot of each stream, then what they have gained, up to one instant.

The snapshots are of different moments. So the backup copies what the streams have stored since,
round after round, until it finds every stream ending where its copy ends. When that last look
began, the copy was level with the whole cluster. Nothing else is needed for consistency: a
standstill only makes such a moment come sooner.
"""

import asyncio
import itertools
import math
import time

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from perdure_cli.backup import snapshots
from perdure_cli.backup.jetstream import describe_all, patiently, stream_names
from perdure_cli.backup.places import off_loop
from perdure_cli.backup.records import Writer
from perdure_contracts import limits, streams
from perdure_contracts.backups import RESTORING, STANDSTILL, Cut, Header, Message
from perdure_contracts.base import now
from perdure_contracts.problems import Code, Refusal

_MESSAGES_AT_ONCE = 32
_FIRST_STANDSTILL_SECONDS = 0.05


async def back_up(nats: Client, header: Header, writer: Writer) -> Cut:
    await _check_source(nats)
    await off_loop(writer.write, header)
    copy, chase = _Copy(nats, writer), _Chase(nats)
    while True:
        at, ends = now(), await copy.look()
        if ends == copy.ends:
            await off_loop(writer.write, cut := Cut(at=at, ends=ends))
            return cut
        if ends.keys() == copy.ends.keys():
            await chase.note(sum(ends.values()) - sum(copy.ends.values()))
        await copy.extend(ends)


async def _check_source(nats: Client) -> None:
    names = await stream_names(nats)
    if RESTORING in names:
        detail = "A restore of this cluster has not finished. Finish it before you back it up."
        raise Refusal(Code.CONFLICT, detail)
    if f"KV_{streams.CLUSTER}" not in names:
        raise Refusal(Code.NOT_FOUND, "perdure has never run here, so there is nothing to back up.")


class _Copy:
    def __init__(self, nats: Client, writer: Writer) -> None:
        self.ends: dict[str, int] = {}
        """By stream: the sequence up to which it is in the file."""
        self._nats = nats
        self._jetstream = nats.jetstream(timeout=limits.REQUEST_SECONDS)
        self._writer = writer

    async def look(self) -> dict[str, int]:
        infos = await describe_all(self._nats)
        ends = {name: info["state"]["last_seq"] for name, info in infos.items()}
        for name, copied in self.ends.items():
            if ends.get(name, -1) < copied:
                detail = f"The stream {name} was deleted or replaced during the backup. Try again."
                raise Refusal(Code.CONFLICT, detail)
        return ends

    async def extend(self, ends: dict[str, int]) -> None:
        places = (
            (name, sequence)
            for name, copied in self.ends.items()
            for sequence in range(copied + 1, ends[name] + 1)
        )
        while batch := list(itertools.islice(places, _MESSAGES_AT_ONCE)):
            found = await asyncio.gather(*(self._message(*place) for place in batch))
            await off_loop(self._writer.write, *filter(None, found))
        for name, end in ends.items():
            if name in self.ends:
                self.ends[name] = end
            else:
                stream = await snapshots.save(self._nats, name, self._writer)
                self.ends[name] = stream.state["last_seq"]

    async def _message(self, stream: str, sequence: int) -> Message | None:
        try:
            stored = await patiently(self._jetstream.get_msg, stream, sequence)
        except NotFoundError:
            return None  # It is trimmed or overwritten, so it is no part of the cut either.
        return Message(
            stream=stream,
            sequence=sequence,
            subject=stored.subject or "",
            headers=stored.headers or {},
            body=stored.data or b"",
        )


class _Chase:
    """Asks the services for a standstill when copying alone no longer gains on them."""

    def __init__(self, nats: Client) -> None:
        self._nats = nats
        self._least_lag = math.inf
        self._gained_at = self._not_before = time.monotonic()
        self._seconds = _FIRST_STANDSTILL_SECONDS

    async def note(self, lag: int) -> None:
        moment = time.monotonic()
        if lag <= self._least_lag / 2:
            self._least_lag, self._gained_at = lag, moment
        elif moment - self._gained_at > limits.CUT_SECONDS:
            raise Refusal(
                Code.OVERLOADED,
                f"For {limits.CUT_SECONDS} s the cluster has stored messages too fast for the "
                f"backup to draw level; it is {lag:,} behind. Try again at a quieter time, nearer "
                "to NATS, or with a faster output.",
            )
        elif moment >= self._not_before:
            await self._nats.publish(STANDSTILL, b"%d" % (self._seconds * 1000))
            # The cluster works for at least half of the time, even if the backup is to fail.
            self._not_before = moment + 2 * self._seconds
            self._seconds = min(2 * self._seconds, limits.STANDSTILL_SECONDS)
