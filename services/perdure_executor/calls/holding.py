"""Waiting for the ruling on a held call.

Once the reviewer service has the hold, the agent may leave memory. The service nudges it when there
is a ruling, and its own timer covers the deadline.
"""

import contextlib
import logging

from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_contracts import holds, limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.calls import Call
from perdure_contracts.entries import Held, Ruled, Wait
from perdure_contracts.holds import HoldId, HoldRequest
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Ruling
from perdure_executor.calls.context import CallContext
from perdure_executor.journal import Journal
from perdure_executor.node import Node

log = logging.getLogger(__name__)

_LEAST_PAUSE, _LONGEST_PAUSE = SECOND, 30 * SECOND
_FINAL = (Code.INVALID, Code.TOO_LARGE)


async def wait_out(context: CallContext, hold: Held, call: Call, args: str) -> None:
    """Until the ruling is logged."""
    node, journal, until = context.caller.node, context.journal, hold.terms.until
    request = HoldRequest(
        id=hold.id,
        call=call,
        args=await Patience()(node.storage.blobs.payload, args),
        credential=f"agent:{journal.agent}",
        terms=hold.terms,
    )
    ruling = None
    while ruling is None:
        context.nudged.clear()
        await journal.committed()
        # At the deadline there may be a ruling from before it, so it is worth some patience.
        is_overdue = now() >= until
        patiently = Patience(limits.UNAVAILABLE_SECONDS if is_overdue else 0)
        try:
            ruling = (await patiently(rpc.ask, node.nats, holds.OPEN, request)).ruling
            ask_again = until
        except Refusal as refusal:
            log.warning("%s cannot wait on the hold %s: %s", journal.agent, hold.id, refusal)
            if is_overdue or refusal.code in _FINAL:
                ruling = Ruling(approved=False, how="timeout", note=refusal.detail)
            ask_again = min(until, now() + min(now() - hold.at + _LEAST_PAUSE, _LONGEST_PAUSE))
        if ruling is None and not context.nudged.is_set():
            # The service's clock may be behind ours.
            ask_again = max(ask_again, now() + _LEAST_PAUSE) if is_overdue else ask_again
            await context.wait(ask_again, accepted=context.call.admitted)
    journal.add(Ruled(start=hold.start, hold=hold.id, ruling=ruling))


def bring_forward(journal: Journal) -> None:
    """The service nudges once, so the log must say that held calls are to ask again."""
    for start, call in journal.state.calls.items():
        if call.hold and call.retry_at and call.retry_at > now():
            journal.add(Wait(start=start, until=now(), accepted=call.admitted))


async def withdraw(node: Node, journal: Journal, hold: Held) -> None:
    """Spare the deciders a call that will never run. If this fails, the hold runs out."""
    with contextlib.suppress(Refusal):
        await journal.committed()
        await Patience(limits.UNAVAILABLE_SECONDS)(
            rpc.ask, node.nats, holds.WITHDRAW, HoldId(id=hold.id)
        )
