"""One investigation. Every step may be repeated, also by other replicas.

Whatever the model says, all that comes of it is flags and a proposal.
"""

import asyncio
import hashlib
import json
import logging
from collections.abc import Awaitable, Callable

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits, record_api
from perdure_contracts.base import now
from perdure_contracts.holds import REVIEWER_APP
from perdure_contracts.names import AgentId
from perdure_contracts.policy import ReviewerModel
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_contracts.record_api import Found, Note, Query
from perdure_reviewer import questions
from perdure_reviewer.hosting import Hosting
from perdure_reviewer.investigations import cases
from perdure_reviewer.investigations.docket import KINDS, Stretch
from perdure_reviewer.investigations.proposing import Proposals

log = logging.getLogger(__name__)

_BY = "investigator"
_PATIENT_SECONDS = limits.INDEX_WAIT_SECONDS + limits.REQUEST_SECONDS


def investigator_of(stretch: Stretch) -> AgentId:
    return AgentId(REVIEWER_APP, questions.INVESTIGATOR, stretch.agent)


class Inquiry:
    def __init__(self, nats: Client, hosting: Hosting, proposals: Proposals) -> None:
        self._nats = nats
        self._hosting = hosting
        self._proposals = proposals

    async def conduct(
        self,
        stretch: Stretch,
        model: ReviewerModel,
        is_due: Callable[[], Awaitable[bool]],
        *,
        payloads: bool,
    ) -> None:
        """It is no longer due once another replica has finished it, and will delete its agent."""
        if not (entries := await self._entries(stretch)):
            return
        about = {"session": stretch.session, "machine": entries[0].event.get("machine", "")}
        question = await asyncio.to_thread(cases.question, model, entries, payloads=payloads)
        if not await is_due():
            return
        findings = await self._findings(stretch, model, question, {e.index for e in entries})
        if not await is_due():
            return
        if isinstance(findings, str):
            # Or a session could go unread, and unnoticed, by making the model fail.
            text = f"Entries {stretch.first} to {stretch.last} were not investigated. {findings}"
            failed = Event(
                kind="alert", action="investigation-failed", at=now(), text=text, **about
            )
            failed.severity = "warning"
            await self.note(f"{stretch.agent} failed", failed)
            return
        raised = []
        for number, flag in enumerate(findings.flags):
            event = Event(kind="flag", at=now(), text=flag.text, severity=flag.severity, **about)
            event.about = tuple(flag.evidence)
            raised.append(await self.note(f"{stretch.agent} {number}", event))
        if findings.rule:
            try:
                await self._proposals.propose(findings.rule, stretch.session, raised)
            except Refusal as refusal:
                if is_passing(refusal) or refusal.code is Code.OVERLOADED:
                    raise
                log.warning("The rule that came with flag %d is left out. %s", raised[0], refusal)

    async def note(self, name: str, event: Event) -> int:
        event.by = _BY
        note = Note(id=f"{_BY} {hashlib.sha256(name.encode()).hexdigest()}", event=event)
        return (await rpc.ask(self._nats, record_api.NOTE, note, timeout=_PATIENT_SECONDS)).index

    async def _entries(self, stretch: Stretch) -> list[Found]:
        query = Query(session=stretch.session, after=stretch.first - 1, before=stretch.last + 1)
        entries = list[Found]()
        while True:
            page = await rpc.ask(self._nats, record_api.SEARCH, query, timeout=_PATIENT_SECONDS)
            if not page.is_current:
                raise Refusal(Code.UNAVAILABLE, "The record's index is being built.")
            entries += (
                each
                for each in page.entries
                if each.event["kind"] in KINDS and each.event["session"] == stretch.session
            )
            if not page.more:
                return entries
            query.after = page.reached

    async def _findings(
        self, stretch: Stretch, model: ReviewerModel, question: str, shown: set[int]
    ) -> cases.Findings | str:
        """Or why there are none."""
        agent = investigator_of(stretch)
        try:
            async with asyncio.timeout(limits.INVESTIGATION_SECONDS):
                result = await Patience()(self._hosting.ask, agent, model, question)
        except TimeoutError:
            return "The model did not answer in time."
        except Refusal as refusal:
            return refusal.detail
        if result.error:
            return f"{result.error.type}: {result.error.message}"
        answer = json.loads(result.result) if isinstance(result.result, str) else ""
        return cases.findings_in(answer, shown) or "The model's answer could not be used."
