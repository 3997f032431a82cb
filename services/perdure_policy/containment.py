"""Imposing and lifting containment, and listing it."""

import math
from collections import deque

from perdure_contracts.base import now
from perdure_contracts.names import AgentId, is_printable
from perdure_contracts.oplog_api import PageRequest
from perdure_contracts.policy import Containment, Lockdown, Scope
from perdure_contracts.policy_api import (
    ContainmentPage,
    ContainmentView,
    Impose,
    Imposed,
    Imposition,
    Lift,
    Lifting,
)
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Measure
from perdure_gate.policy import Policy
from perdure_gate.quoting import quoted
from perdure_policy.cursors import number_in
from perdure_policy.notary import Notary, Store

_UNFIT: dict[tuple[Measure, Scope], str] = {
    ("quarantine", "session"): "Quarantine is for a machine or an agent. Lock a session down.",
    ("lockdown", "machine"): "Lockdown is for a session or an agent. Quarantine a machine.",
}


class Containments:
    def __init__(self, notary: Notary) -> None:
        self._notary = notary

    async def impose(self, request: Impose) -> Imposed:
        order = request.order
        _check(order)

        async def edit(policy: Policy, store: Store) -> Containment:
            if standing := _on_target(policy, order):
                return standing[0]
            change = Containment(**vars(order), by=request.by, at=now())
            await store(change)
            return change

        return Imposed(**vars(await self._notary.amend(edit)))

    async def lift(self, request: Lift) -> ContainmentPage:
        order = request.order
        # Across attempts, since an earlier one may have stored some of them.
        lifts: dict[tuple[Scope, Measure], Containment] = {}

        async def edit(policy: Policy, store: Store) -> None:
            for standing in _on_target(policy, order):
                lifting = {"lifted": True, "by": request.by, "at": now(), "note": order.note}
                lift = lifts[standing.scope, standing.measure] = standing.model_copy(update=lifting)
                await store(lift)

        await self._notary.amend(edit)
        if not lifts:
            raise Refusal(
                Code.NOT_FOUND,
                f"The {order.scope} {quoted(order.name)} is under no "
                f"{'such measure' if order.measure else 'containment'}. "
                "`perdure contain list` shows what is in force.",
            )
        return ContainmentPage(containment=[_view_of(lift) for lift in lifts.values()])

    async def in_force(self, request: PageRequest) -> ContainmentPage:
        standing = sorted((await self._notary.policy()).containment, key=_place)
        rest = [each for each in standing if _place(each) > request.cursor]
        page = rest[: request.limit]
        cursor = _place(page[-1]) if len(rest) > len(page) else None
        return ContainmentPage(containment=[_view_of(each) for each in page], cursor=cursor)

    async def history(self, request: PageRequest) -> ContainmentPage:
        stream = await self._notary.stream()
        until = number_in(request.cursor) or math.inf
        newest: deque[tuple[int, Containment | Lockdown]] = deque(maxlen=request.limit + 1)
        async for sequence, change in stream.containment():
            if sequence > until:
                break
            if change:
                newest.appendleft((sequence, change))
        cursor = str(newest.pop()[0]) if len(newest) > request.limit else None
        return ContainmentPage(containment=[_view_of(each) for _, each in newest], cursor=cursor)


def _check(order: Imposition) -> None:
    if fault := _UNFIT.get((order.measure, order.scope)):
        raise Refusal(Code.INVALID, fault)
    if order.scope == "agent":
        AgentId.parse(order.name)
    elif order.name != order.name.strip() or not is_printable(order.name):
        fault = "Use printable text, with no space at either end."
        raise Refusal(Code.INVALID, f"{quoted(order.name)} cannot name a {order.scope}. {fault}")


def _on_target(policy: Policy, order: Imposition | Lifting) -> list[Containment]:
    """An agent is also its session, which is what a rule locks down."""
    scopes = ("agent", "session") if order.scope == "agent" else (order.scope,)
    return [
        each
        for each in policy.containment
        if each.name == order.name
        and each.scope in scopes
        and order.measure in (None, each.measure)
    ]


def _place(standing: Containment) -> str:
    return f"{standing.scope} {standing.name} {standing.measure}"


def _view_of(change: Containment | Lockdown) -> ContainmentView:
    return ContainmentView(**vars(change.containment() if isinstance(change, Lockdown) else change))
