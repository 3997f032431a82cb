"""What people ask, through the gateway: to see holds, and to decide them."""

from functools import partial

from perdure_contracts import limits
from perdure_contracts.holds import Decision, Hold, HoldId, HoldPage, HoldQuery
from perdure_contracts.problems import Code, Refusal
from perdure_reviewer import life
from perdure_reviewer.store import Store


class People:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def page(self, query: HoldQuery) -> HoldPage:
        read = self._store.pending if query.state == "pending" else self._store.decided
        holds, size = [], 0
        async for cursor, hold in read(int(query.cursor or 0)):
            holds.append(hold)
            size += len(hold.model_dump_json().encode())
            if len(holds) == query.limit or size >= limits.PAGE_BYTES:
                return HoldPage(holds=holds, cursor=str(cursor))
        return HoldPage(holds=holds, cursor=None)

    async def show(self, request: HoldId) -> Hold:
        return _found(request, await self._store.advance(request.id))

    async def decide(self, decision: Decision) -> Hold:
        step = partial(life.decided, decision)
        return _found(decision, await self._store.advance(decision.id, step))


def _found(request: HoldId, hold: Hold | None) -> Hold:
    if hold is None:
        detail = f"There is no hold {request.id}. `perdure holds list --all` shows those there are."
        raise Refusal(Code.NOT_FOUND, detail)
    return hold
