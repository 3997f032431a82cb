"""Trimming the streams `AUDIT` and `HOLDS`, never past what the record has read of them."""

from perdure_bus.messages import Stored
from perdure_bus.record import recorded
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import SECOND, Contract, Instant, now
from perdure_contracts.streams import AUDIT, HOLDS


class _Dated(Contract):
    at: Instant


class AuditTrimmer:
    """Trims what the record had passed a round ago. Until then a repeated frame must be known."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._passed = self._trimmed = 0

    async def trim(self) -> None:
        if self._passed > self._trimmed:
            await self._storage.jetstream.purge_stream(AUDIT, self._passed + 1)
            self._trimmed = self._passed
        self._passed = (await recorded(self._storage.messages)).get(AUDIT, 0)


async def trim_holds(storage: Storage) -> None:
    """Not by the stream's own limit on age, which would not wait for the record."""
    passed = (await recorded(storage.messages)).get(HOLDS, 0)
    oldest = now() - limits.HOLD_DAYS * 86400 * SECOND

    def may_go(message: Stored) -> bool:
        try:
            return (
                message.sequence <= passed and _Dated.model_validate_json(message.body).at < oldest
            )
        except ValueError:
            return False  # It goes with the first sound one after it.

    if last := await storage.messages.bisect(HOLDS, ">", may_go):
        await storage.jetstream.purge_stream(HOLDS, last.sequence + 1)
