"""The `RECORD` stream's messages, and how far they say that other streams are recorded."""

import base64
from collections.abc import Iterable
from functools import cached_property

from perdure_bus.messages import Messages, Stored
from perdure_contracts.frames import check_version
from perdure_contracts.record_api import BATCH_VERSION, SUBJECTS, BatchHead
from perdure_contracts.streams import RECORD


class StoredBatch:
    def __init__(self, message: Stored) -> None:
        head, _, self._rows = message.body.partition(b"\n")
        self.sequence = message.sequence
        try:
            self.head = BatchHead.model_validate_json(head)
        except ValueError:
            check_version(head, BATCH_VERSION, "The record has a batch of")
            raise

    @cached_property
    def lines(self) -> list[bytes]:
        return [row.partition(b" ")[2] for row in self._split]

    def hashes(self, index: int) -> bytes:
        """The nodes of the Merkle tree that an entry completed."""
        return base64.b64decode(self._split[index - self.head.first].partition(b" ")[0])

    @cached_property
    def _split(self) -> list[bytes]:
        return self._rows.split(b"\n") if self._rows else []


def encode_batch(head: BatchHead, entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Each entry is its hashes and its line."""
    rows = (b"%b %b" % (base64.b64encode(hashes), line) for hashes, line in entries)
    return b"\n".join([head.model_dump_json(exclude_none=True).encode(), *rows])


async def recorded(messages: Messages) -> dict[str, int]:
    """By stream, the sequence up to which it is in the record. A stale answer errs low."""
    newest = await messages.last(RECORD, SUBJECTS)
    positions = StoredBatch(newest).head.positions if newest else {}
    return {stream: position.sequence for stream, position in positions.items()}
