"""Verifying the live record, a page for each request.

The cursor holds all that is known so far. So any replica can go on, and nothing is kept for a
caller who leaves. One who alters it deceives only themselves.
"""

import asyncio
import base64

from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Nothing
from perdure_contracts.ledger import SavedCheck
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import RecordFault, Span, Verification, Verified
from perdure_ledger.checkpoints import read_checkpoint, read_public_key
from perdure_ledger.verifying import verify_part
from perdure_record.reading import Reader


class _Cursor(Contract):
    check: SavedCheck
    is_pinned: bool


class Checker:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    async def verify(self, request: Verification) -> Verified:
        try:
            return await self._page(await self._cursor(request))
        except ValueError:
            detail = "This is not a cursor that a verification gave. Begin again without one."
            raise Refusal(Code.INVALID, detail) from None

    async def _cursor(self, request: Verification) -> _Cursor:
        if request.cursor is not None:
            return _Cursor.model_validate_json(base64.urlsafe_b64decode(request.cursor))
        try:
            key = request.key and read_public_key(request.key.strip())
            note = request.checkpoint and request.checkpoint.replace("\r\n", "\n").strip()
            earlier = [read_checkpoint(f"{note}\n").note] if note else []
        except ValueError as error:
            raise Refusal(
                Code.INVALID,
                f"The key or the checkpoint cannot be read: {error}. Give what `perdure record "
                "keys` and `perdure record checkpoint` printed.",
            ) from None
        standing = await self._reader.checkpoint(Nothing())
        check = SavedCheck(checkpoint=standing.checkpoint, key=key or standing.key, earlier=earlier)
        return _Cursor(check=check, is_pinned=bool(key))

    async def _page(self, cursor: _Cursor) -> Verified:
        check, goal = cursor.check, read_checkpoint(cursor.check.checkpoint)
        start = check.log.own.size if check.log else 0
        lines = (await self._reader.read(Span(start=start, stop=goal.size))).lines
        found = await asyncio.to_thread(verify_part, check, lines)
        page = Verified(
            log=goal.origin,
            size=goal.size,
            checked=start + len(lines),
            key=check.key,
            is_pinned=cursor.is_pinned,
            checkpoint=check.checkpoint,
            from_sources=found.from_sources,
            edited=found.edited,
        )
        if isinstance(found, SavedCheck):
            cursor.check = found
            page.cursor = base64.urlsafe_b64encode(cursor.model_dump_json().encode()).decode()
        else:
            page.verified = found.fault is None
            page.fault = found.fault and RecordFault.model_validate(found.fault._asdict())
        return page
