"""Proposed rules: making one, and what people ask about them. This service cannot apply one."""

import asyncio
import hashlib
import time

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_contracts import backtests, limits, policy_api
from perdure_contracts.base import SECOND, now
from perdure_contracts.http import rfc3339
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.proposals import (
    Draft,
    Proposal,
    ProposalId,
    ProposalList,
    ProposalQuery,
    ProposedRule,
    Settlement,
)
from perdure_reviewer.watch import Place, Watch


class Proposals:
    def __init__(self, nats: Client, watch: Watch) -> None:
        self._nats = nats
        self._watch = watch

    async def propose(self, rule: ProposedRule, session: str, flags: list[int]) -> None:
        """Once for each rule, under whatever name. It refuses one that does not compile."""
        name = hashlib.sha256(f"{rule.stage} {rule.action} {rule.when}".encode()).hexdigest()[:20]
        earlier, place = await self._watch.read(f"proposal.{name}", Proposal)
        if earlier is None:
            backtest = await self._backtest(rule)
            proposal = Proposal(
                id=name, at=now(), session=session, flags=flags, rule=rule, backtest=backtest
            )
            await self._watch.write(place, proposal)

    async def page(self, query: ProposalQuery) -> ProposalList:
        if query.cursor and not (query.cursor.isdecimal() and len(query.cursor) < 20):
            raise Refusal(Code.INVALID, "This is not a cursor. Send the one from the page before.")
        found, after, room = list[Proposal](), int(query.cursor or 0), limits.PAGE_BYTES
        for _ in range(limits.PAGE_ITEMS):
            if (stored := await self._watch.next("proposal.*", after)) is None:
                return ProposalList(proposals=found, cursor=None)
            proposal, after = Proposal.model_validate_json(stored.body), stored.sequence
            if query.state in (None, proposal.state):
                found.append(proposal)
                room -= len(stored.body)
            if len(found) == query.limit or room <= 0:
                break
        return ProposalList(proposals=found, cursor=str(after))

    async def show(self, which: ProposalId) -> Proposal:
        return (await self._read(which))[0]

    async def draft(self, which: ProposalId) -> Draft:
        if (proposal := await self.show(which)).state != "pending":
            raise _decided(proposal)
        return await self._draft(proposal.rule)

    async def settle(self, settlement: Settlement) -> Proposal:
        """An acceptance overrules a dismissal that crossed it, since the rule is in force."""
        state = "dismissed" if settlement.revision is None else "accepted"
        while True:
            proposal, place = await self._read(settlement)
            if proposal.state == state:
                return proposal
            if proposal.state == "accepted":
                raise _decided(proposal)
            decision = {"state": state, "decided_by": settlement.by, "decided_at": rfc3339(now())}
            more = settlement.model_dump(include={"note", "revision"})
            proposal = proposal.model_copy(update=decision | more)
            if await self._watch.write(place, proposal):
                return proposal

    async def _read(self, which: ProposalId) -> tuple[Proposal, Place]:
        proposal, place = await self._watch.read(f"proposal.{which.id}", Proposal)
        if proposal is None:
            detail = f"There is no proposal {which.id}. Take an id from `perdure proposals list`."
            raise Refusal(Code.NOT_FOUND, detail)
        return proposal, place

    async def _draft(self, rule: ProposedRule) -> Draft:
        in_force = await rpc.ask(self._nats, policy_api.SHOW_RULES, policy_api.WhichRules())
        file = await asyncio.to_thread(_with_rule, in_force, rule)
        return Draft(file=file, amends=in_force.revision)

    async def _backtest(self, rule: ProposedRule) -> backtests.Page:
        """As far as it gets in its time."""
        since = now() - limits.PROPOSAL_BACKTEST_DAYS * 86400 * SECOND
        order = backtests.Order(file=(await self._draft(rule)).file, since=since)
        timeout, changes = limits.SLOW_REQUEST_SECONDS, list[backtests.ChangedCall]()
        page = await rpc.ask(self._nats, backtests.BEGIN, order, timeout=timeout)
        deadline = time.monotonic() + limits.PROPOSAL_BACKTEST_SECONDS
        while page.cursor and time.monotonic() < deadline:
            at = backtests.Cursor(cursor=page.cursor)
            page = await rpc.ask(
                self._nats, backtests.NEXT, at, executor=at.replica, timeout=timeout
            )
            changes += (each for each in page.changes if rule.id in each.draft.rules)
            del changes[limits.PROPOSAL_CHANGES :]
        return page.model_copy(update={"changes": changes, "cursor": None})


def _with_rule(in_force: policy_api.RulesView, rule: ProposedRule) -> policy_api.RuleFile:
    # Imported late, and in a thread: it brings the rule engine.
    from perdure_reviewer.investigations.drafts import with_rule

    return with_rule(in_force, rule)


def _decided(proposal: Proposal) -> Refusal:
    return Refusal(
        Code.CONFLICT,
        f"The proposal {proposal.id} was {proposal.state} by {proposal.decided_by}. "
        "Change the rules with `perdure rules apply`.",
    )
