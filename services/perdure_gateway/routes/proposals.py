"""The rules that investigators propose. It is the person who applies one, and no service."""

from typing import Annotated

from fastapi import Path, Query, Request
from pydantic import ConfigDict

from perdure_contracts import policy_api, proposals
from perdure_contracts.policy_api import ApplyRules, Exact, Noted
from perdure_contracts.proposals import Proposal, ProposalId, ProposalList, Settlement
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.cluster import cluster_of
from perdure_gateway.routes.policy import ask

audit = router_for(Permission.AUDIT)
govern = router_for(Permission.GOVERN)

Id = Annotated[str, Path(pattern=proposals.ID)]


class ProposalFilter(proposals.ProposalQuery, Exact):
    model_config = ConfigDict(defer_build=False)


class Deciding(Noted, Exact):
    model_config = ConfigDict(defer_build=False)


@audit.get("/v1/proposals")
async def list_proposals(
    request: Request, query: Annotated[ProposalFilter, Query()]
) -> ProposalList:
    """A page of the proposed rules, in the order in which they were made or decided."""
    return await ask(request, proposals.LIST, query)


@audit.get("/v1/proposals/{proposal}")
async def show_proposal(request: Request, proposal: Id) -> Proposal:
    """A proposed rule, with its backtest and the flags that it came with."""
    return await ask(request, proposals.SHOW, ProposalId(id=proposal))


@govern.post("/v1/proposals/{proposal}/accept")
async def accept_proposal(
    request: Request, proposal: Id, query: Annotated[Deciding, Query()]
) -> Proposal:
    """Add the rule to those in force, as a new revision. To do so again changes nothing."""
    if (shown := await show_proposal(request, proposal)).state == "accepted":
        return shown
    draft = await ask(request, proposals.DRAFT, ProposalId(id=proposal), compiles=True)
    by, note = caller_of(request).name, query.note or f"Accepts the proposal {proposal}."
    order = ApplyRules(file=draft.file, by=by, expect=draft.amends, note=note)
    applied = await ask(request, policy_api.APPLY_RULES, order, compiles=True)
    settlement = Settlement(id=proposal, by=by, note=query.note, revision=applied.revision)
    accepted = await ask(request, proposals.SETTLE, settlement)
    await cluster_of(request).followers.wait()
    return accepted


@govern.post("/v1/proposals/{proposal}/dismiss")
async def dismiss_proposal(
    request: Request, proposal: Id, query: Annotated[Deciding, Query()]
) -> Proposal:
    """Turn the rule down. It is not proposed again."""
    settlement = Settlement(id=proposal, by=caller_of(request).name, note=query.note)
    return await ask(request, proposals.SETTLE, settlement)
