"""An Ask that the client's own prompt cannot answer. Unless it is approved, it is a refusal."""

import asyncio
import os
import time
from dataclasses import dataclass, field

from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.calls import Call
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Ruling, Terms
from perdure_guard.workspace import Workspace

_LEAST_SECONDS = 3
"""For the workspace to answer, beyond the wait that it was given."""


@dataclass
class Holding:
    workspace: Workspace
    call: Call
    terms: Terms
    id: str | None = None
    ruling: Ruling | None = None
    fault: str = ""
    """Why nobody could be asked."""
    _waiter: str = field(default_factory=lambda: os.urandom(12).hex())

    def __post_init__(self) -> None:
        if self.call.tool.kind == "shell":
            # A model words this anew on each retry, and it changes nothing that runs.
            args = {key: value for key, value in self.call.args.items() if key != "description"}
            self.call = self.call.model_copy(update={"args": args})

    @property
    def is_approved(self) -> bool:
        return self.ruling is not None and self.ruling.approved

    @property
    def state(self) -> str:
        """For the record, which must tell the retry that ran from the call that was held."""
        if self.ruling:
            return "approved" if self.is_approved else "denied"
        return "held" if self.id else "refused"

    async def ask(self, wait: float = 0) -> None:
        """Opens the hold, or joins the one that an earlier attempt opened."""
        try:
            async with asyncio.timeout(wait + _LEAST_SECONDS):
                state = await self.workspace.hold(
                    self.call, self.terms, waiter=self._waiter, joined=self.id, wait=wait
                )
        except Refusal as refusal:
            self.fault = refusal.detail
        except TimeoutError:
            self.fault = "The workspace does not answer, so nobody can approve it now."
        else:
            self.id, self.ruling = state.id, state.ruling

    async def wait(self, until: float, *, withdraw: bool) -> None:
        """`until` is on the monotonic clock. `withdraw` is for a caller that will not retry."""
        try:
            while not (self.ruling or self.fault) and (left := until - time.monotonic()) > 0:
                await self.ask(min(left, limits.LONG_POLL_SECONDS))
        except asyncio.CancelledError:
            if withdraw and self.id:
                await self.workspace.withdraw(self.id)
            raise

    def explain(self) -> str:
        if self.ruling:
            by = "the reviewer agent" if self.ruling.how == "reviewer" else self.ruling.by
            what = f"{by} denied it" if by else "nobody approved it in time"
            return f"The call was held, and {what}. {self.ruling.note}".rstrip()
        if self.fault:
            return f"The call needs approval, and was not made. {self.fault}"
        seconds = max(0, (self.terms.until - now()) // SECOND)
        reviewed = any(ask.decider == "reviewer" for ask in self.terms.asks)
        who = "The reviewer agent or an approver" if reviewed else "An approver of your team"
        return (
            f"The call is held, and was not made. {who} decides, within {seconds} s at most. "
            f"A person approves it with `perdure holds approve {self.id}`. "
            "Then make exactly the same call again."
        )
