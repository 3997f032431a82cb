"""Granting and revoking cards."""

import asyncio

from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.entries import Grant, Revoke
from perdure_contracts.holdings import INITIAL, HeldCard
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code, Refusal
from perdure_executor import recalls
from perdure_executor.resident import Resident
from perdure_gate.cards import check_card


def hold(resident: Resident, card: HeldCard) -> None:
    """Add the card, unless the agent has it, or had it and it was revoked."""
    holdings = resident.journal.state.holdings
    if card.id in (INITIAL, *holdings.revoked, *(held.id for held in holdings.cards)):
        return
    if len(holdings.cards) >= limits.CARDS:
        raise Refusal(Code.TOO_LARGE, f"{resident.agent} holds {limits.CARDS} cards. Revoke some.")
    resident.journal.add(Grant(**dict(card)))


async def grant(resident: Resident, request: api.GrantRequest) -> Nothing:
    check_card(request.card)
    async with resident.admitting:
        await resident.existing()
        hold(resident, HeldCard(id=request.id, card=request.card, by=request.by))
    await resident.journal.committed()
    return Nothing()


async def revoke(resident: Resident, request: api.RevokeRequest) -> Nothing:
    async with resident.admitting:
        driver = await resident.existing()
        holdings = resident.journal.state.holdings
        held = [INITIAL, *(card.id for card in holdings.cards)]
        if request.id not in holdings.revoked:
            if request.id not in held:
                detail = f"{resident.agent} holds no card {request.id!r}."
                raise Refusal(Code.NOT_FOUND, f"{detail} {suggest(request.id, held)}")
            resident.journal.add(Revoke(id=request.id, by=request.by))
    await resident.journal.committed()
    # Normally the derived cards are gone too when this answers. It must not wait for ever, though:
    # a card may have gone round in a ring, to an agent that is waiting for this very answer.
    await asyncio.wait([resident.spawn(recalls.send(driver))], timeout=limits.REQUEST_SECONDS / 5)
    return Nothing()
