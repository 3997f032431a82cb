"""Entries, checkpoints and proofs. They come from the stream, so PostgreSQL may be down."""

import time

from pydantic_core import from_json

from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.ledger import ConsistencyProof, InclusionProof
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import (
    EntryIndex,
    Found,
    Keys,
    Lines,
    Since,
    Span,
    Standing,
)
from perdure_ledger import merkle, proofs
from perdure_record.log import Log, Tip
from perdure_record.recorder import Recorder


class Reader:
    def __init__(self, log: Log, recorder: Recorder) -> None:
        self._log = log
        self._batches = log.batches
        self._recorder = recorder

    async def checkpoint(self, _: Nothing) -> Standing:
        deadline = time.monotonic() + limits.INDEX_WAIT_SECONDS
        is_current = await self._recorder.level(deadline)
        tip = await self._log.begun()
        head, state = tip.head, tip.state
        return Standing(
            log=state.origin,
            size=head.size,
            checkpoint=head.checkpoint,
            key=state.key,
            is_current=is_current,
        )

    async def keys(self, _: Nothing) -> Keys:
        saved = (await self._log.begun()).state.saved()
        return Keys(
            log=saved.origin, key=saved.own.key, rotations=saved.rotations, sources=saved.sources
        )

    async def show(self, which: EntryIndex) -> Found:
        line = await self._line(await self._log.begun(), which.index)
        return Found(index=which.index, event=from_json(line)["body"])

    async def read(self, span: Span) -> Lines:
        size = (await self._log.begun()).head.size
        index, stop = span.start, size if span.stop is None else min(span.stop, size)
        lines, room = list[str](), limits.PAGE_BYTES
        while index < stop and room > 0:
            batch = await self._batches.holding(index)
            for line in batch.lines[index - batch.head.first : stop - batch.head.first]:
                if lines and len(line) > room:
                    return Lines(lines=lines)
                lines.append(line.decode())
                index, room = index + 1, room - len(line)
        return Lines(lines=lines)

    async def prove(self, which: EntryIndex) -> InclusionProof:
        tip = await self._log.begun()
        line = await self._line(tip, which.index)
        path = await self._path(merkle.inclusion(which.index, tip.head.size))
        return proofs.inclusion_proof(line, path, tip.head.checkpoint, tip.state.rotations)

    async def extends(self, since: Since) -> ConsistencyProof:
        return await self.consistency(await self._log.begun(), since.size)

    async def consistency(self, tip: Tip, size: int) -> ConsistencyProof:
        """Whoever holds a larger checkpoint than ours gets an empty path, which proves nothing."""
        has_grown = 0 < size <= tip.head.size
        path = await self._path(merkle.consistency(size, tip.head.size)) if has_grown else []
        return proofs.consistency_proof(path, tip.head.checkpoint, tip.state.rotations)

    async def _path(self, plan: merkle.Plan) -> list[bytes]:
        return plan.path(await self._batches.hashes(plan.entries))

    async def _line(self, tip: Tip, index: int) -> bytes:
        if index >= tip.head.size:
            raise no_entry(index, tip.head.size)
        batch = await self._batches.holding(index)
        return batch.lines[index - batch.head.first]


def no_entry(index: int, size: int) -> Refusal:
    detail = f"The record has no entry {index}. Its entries are numbered from 0 to {size - 1}."
    return Refusal(Code.NOT_FOUND, detail)
