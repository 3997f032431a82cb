"""The gate's workspace on an enrolled machine. A hook that only judges imports no HTTP client."""

import asyncio
import contextlib
import functools
import json
import os
import re
import shlex
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.calls import Call
from perdure_contracts.holds import HoldState
from perdure_contracts.machines import GuardHold
from perdure_contracts.models_api import Score, ScoreText
from perdure_contracts.policy import Containment
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Terms
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_guard import weight
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.enrolled.policy_copy import PolicyCopy
from perdure_guard.sessions import how_the_user_lifts

if TYPE_CHECKING:
    from perdure_guard.enrolled.link import Link
    from perdure_guard.enrolled.spool import Spool
    from perdure_guard.enrolled.uplink import Uplink
    from perdure_guard.gate import Gate

_SURROGATE = re.compile("[\ud800-\udfff]")


class Enrolled:
    def __init__(self, folder: Folder, enrolment: Enrolment) -> None:
        self.machine = enrolment.machine
        self.folder = folder
        self.enrolment = enrolment
        self.copy = PolicyCopy(folder, enrolment)
        self._uplink: Uplink | None = None

    @functools.cached_property
    def spool(self) -> "Spool":
        from perdure_guard.enrolled.spool import Spool

        return Spool(self.folder, self.machine)

    async def policy(self) -> Policy:
        return await self.copy.current()

    def redactor(self) -> Redactor:
        return self.copy.redactor

    async def hold(
        self, call: Call, terms: Terms, *, waiter: str, joined: str | None, wait: float
    ) -> HoldState:
        if all(ask.decider == "user" for ask in terms.asks):
            why = "The user cannot be asked from here. They can do it by hand."
            raise Refusal(Code.UNAVAILABLE, why)
        try:
            asked = GuardHold(
                call=call.model_copy(update={"args": {}}),
                args=await weight.run(weight.is_heavy(call.args), _as_text, call.args),
                terms=terms,
                sent_at=now(),
                waiter=waiter,
                joined=joined,
                wait=wait,
            )
            async with self._linked() as link:
                return await link.ask("POST /holds", HoldState, asked, wait)
        except ValueError:
            raise Refusal(Code.INVALID, "Its tool's or its folder's name is not text.") from None

    async def withdraw(self, hold: str) -> None:
        with contextlib.suppress(Refusal, TimeoutError):
            async with asyncio.timeout(limits.GUARD_SILENCE_SECONDS), self._linked() as link:
                await link.send(f"DELETE /holds/{hold}")

    async def score(self, text: str, seconds: float) -> Score:
        if not text:
            return Score(coverage=1)
        if os.access(self.folder.cut_off_mark, os.F_OK):
            return Score()
        head = _SURROGATE.sub("\ufffd", text[: limits.MODEL_TEXT_CHARS])
        cleaned = await weight.run(len(head) > limits.GUARD_LIGHT_BYTES, self.redactor().text, head)
        asked = ScoreText(text=cleaned.value, seconds=seconds)
        with contextlib.suppress(Refusal, TimeoutError):
            async with (
                asyncio.timeout(seconds + limits.GUARD_SILENCE_SECONDS),
                self._linked() as to,
            ):
                found = await to.ask("POST /injection-score", Score, asked, seconds)
                return Score(score=found.score, coverage=found.coverage * len(head) / len(text))
        return Score()

    def how_to_lift(self, containment: Containment) -> str:
        if self.may_lift(containment):
            return how_the_user_lifts(containment.name)
        session = shlex.quote(containment.name)
        return f"An admin can lift that with `perdure contain lift --session={session}`."

    def may_lift(self, containment: Containment) -> bool:
        """The user's own restriction is theirs. A rule's lockdown is the workspace's."""
        return containment.measure == "restrict"

    def keep(self, bodies: Sequence[dict[str, Any]]) -> None:
        self.spool.keep(bodies)

    def newest(self, count: int) -> list[dict[str, Any]]:
        return self.spool.newest(count)

    def close(self) -> None:
        self.spool.close()

    @contextlib.asynccontextmanager
    async def running(self, gate: "Gate") -> AsyncIterator[None]:
        from perdure_guard.enrolled.uplink import Uplink

        with contextlib.closing(self):
            async with self._linked() as link:
                self._uplink = Uplink(self, gate, link)
                async with self._uplink.running():
                    yield

    def describe(self) -> dict[str, Any]:
        unsent, faults = self._uplink.health() if self._uplink else (0, [])
        return {
            "workspace": self.enrolment.url,
            "unsent": unsent,
            "workspace_faults": [fault.model_dump() for fault in faults],
        }

    @contextlib.asynccontextmanager
    async def _linked(self) -> AsyncIterator["Link"]:
        from perdure_guard.enrolled.link import Link

        if self._uplink:
            yield self._uplink.link
        else:
            async with Link(self.enrolment) as link:
                yield link


def _as_text(args: dict[str, Any]) -> str:
    """The same for the same call, and with JSON's escape for a lone surrogate."""
    text = json.dumps(args, sort_keys=True, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
