"""Reverting, forking and exporting: each takes an agent's history up to some point."""

import secrets
from typing import Any, NamedTuple

from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.entries import Begin, Entry, Fork, Kept, Revert, Snapshot, Update
from perdure_contracts.frames import Lineage
from perdure_contracts.holdings import Holdings
from perdure_contracts.payloads import Blob, exceeds
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import agent_key
from perdure_executor import history
from perdure_executor.requests.steering import cutting_off
from perdure_executor.resident import Resident
from perdure_replay import transitions
from perdure_replay.state import AgentState


class _Past(NamedTuple):
    to: int
    lineage: Lineage
    entries: list[Entry]


async def revert(resident: Resident, request: api.BranchRequest) -> api.Branched:
    journal = resident.journal
    async with resident.admitting:
        await resident.existing()
        if (last := journal.state.branch) and last.request == request.key:
            return api.Branched(agent=request.agent, to=getattr(last, "to", 0))
        past = await _past(resident, request.to, request.invocations or 1)
        state = await _fold(resident, past.entries)
        async with cutting_off(resident, "was reverted"):
            await resident.node.storage.halts.delete(agent_key(resident.agent))
            entry = Revert(to=past.to, holdings=journal.state.holdings, **_going_on(state, request))
            journal.branch(entry, state, past.lineage)
    return api.Branched(agent=request.agent, to=past.to)


async def fork(resident: Resident, request: api.ForkRequest) -> api.Branched:
    target = resident.agent._replace(name=request.name).checked()
    await resident.existing()
    if (await resident.node.current_policy()).contains(request.agent):
        detail = f"{resident.agent} is contained, and a fork would not be. Have that lifted first."
        raise Refusal(Code.CONFLICT, detail)
    past = await _past(resident, request.to, request.invocations or 0)
    state, held = await _fold(resident, past.entries), resident.journal.state.holdings
    inherited = history.ENTRIES.dump_json(past.entries, exclude_none=True).decode()
    if exceeds(inherited, limits.VALUE_BYTES):
        detail = f"The history of {resident.agent} is too long to copy. Give its type snapshots."
        raise Refusal(Code.TOO_LARGE, detail)
    # A derived card stays behind: its lender knows nothing of the fork, and could not recall it.
    own_cards = tuple(card for card in held.cards if not card.derived)
    entry = Fork(
        agent=str(target),
        source=request.agent,
        to=past.to,
        revision=state.revision,
        holdings=Holdings(cards=own_cards, revoked=held.revoked),
        inherited=await resident.node.storage.blobs.payload(inherited),
        blobs=await _blobs(resident, past.entries),
        **_going_on(state, request),
    )
    await resident.node.roster.ask(
        target, api.ADOPT, api.AdoptRequest(agent=str(target), fork=entry)
    )
    return api.Branched(agent=str(target), to=past.to)


async def adopt(resident: Resident, request: api.AdoptRequest) -> Nothing:
    journal = resident.journal
    async with resident.admitting:
        await resident.confirm()
        if (last := journal.state.branch) and last.request == request.fork.request:
            return Nothing()
        if journal.state.created:
            raise Refusal(Code.CONFLICT, f"{resident.agent} exists already. Choose another name.")
        *inherited, _ = await history.unfold(resident.node.storage, request.fork)
        state = await _fold(resident, inherited)
        async with resident.stopped("was forked"):
            journal.branch(request.fork, state, journal.lineage)
    return Nothing()


async def export(resident: Resident, _: api.AgentRequest) -> api.Exported:
    await resident.existing()
    storage, journal = resident.node.storage, resident.journal
    revision = await storage.revisions.get(f"{resident.agent.app}.{journal.state.revision}")
    assert revision
    lineage = journal.lineage
    # From the very beginning if it can be, since that is where a debugger wants to start.
    while (earlier := await _before(resident, lineage, crossing_updates=False)) is not None:
        lineage = earlier
    entries = _fitting_the_revision([entry async for entry in journal.history(lineage)])
    await journal.committed()
    text = history.ENTRIES.dump_json(entries, exclude_none=True)
    return api.Exported(revision=revision, history=await storage.blobs.put(text))


def _fitting_the_revision(entries: list[Entry]) -> list[Entry]:
    """An update is checked from the snapshot before it. Its code need not match anything older."""
    first = snapshot = 0
    for place, entry in enumerate(entries):
        if isinstance(entry, Snapshot):
            snapshot = place
        elif isinstance(entry, Update):
            first = snapshot
    return entries[first:]


def _going_on(state: AgentState, request: api.BranchRequest) -> dict[str, Any]:
    fields = {"incarnation": secrets.token_hex(16), "by": request.by, "request": request.key}
    if state.running:
        fields |= {"key": state.running.key, "method": state.running.method}
    return fields


async def _past(resident: Resident, to: int | None, invocations: int) -> _Past:
    """The history before entry `to`, or else before the last so many invocations began."""
    journal, state, agent = resident.journal, resident.journal.state, resident.agent
    lineage, length = journal.lineage, journal.head.length
    if to is not None and not (state.born < to <= length and state.counts(to - 1)):
        detail = f"Choose an index from {state.born + 1} to {length} that no revert has undone"
        raise Refusal(Code.INVALID, f"{agent} cannot be cut at entry {to}. {detail}.")
    if to is None and not invocations:
        to = length
    while True:
        entries = [entry async for entry in journal.history(lineage)]
        forks = [place for place, entry in enumerate(entries) if isinstance(entry, Fork)]
        inherited, own = (entries[: forks[-1]], entries[forks[-1] :]) if forks else ([], entries)
        begins = [entry.index for entry in own if isinstance(entry, Begin) and entry.index < length]
        cut = begins[-invocations] if to is None and invocations <= len(begins) else to
        if cut is not None and cut > lineage.base:
            skips = tuple(skip for skip in lineage.skips if skip[1] < cut)
            kept = inherited + [entry for entry in own if entry.index < cut]
            return _Past(cut, lineage.model_copy(update={"skips": skips}), kept)
        if (earlier := await _before(resident, lineage, crossing_updates=True)) is None:
            raise Refusal(Code.INVALID, f"{agent} has begun only {len(begins)} invocations.")
        lineage = earlier


async def _before(
    resident: Resident, lineage: Lineage, *, crossing_updates: bool
) -> Lineage | None:
    """The lineage from one snapshot further back, if this one begins with a snapshot."""
    async for _, entries in resident.node.storage.logs.read(resident.agent, lineage.start, batch=1):
        base = next(entry for entry in entries if entry.index >= lineage.base)
        if isinstance(base, Snapshot) and (crossing_updates or not base.barrier):
            return await history.earlier(resident.node.storage, resident.agent, lineage)
        break
    return None


async def _fold(resident: Resident, entries: list[Entry]) -> AgentState:
    state = AgentState()
    for entry in entries:
        if isinstance(entry, Snapshot) and state.created is None:
            entry = entry.model_copy(update={"kept": await resident.journal.text(entry.kept)})
        transitions.apply(state, entry)
    return state


async def _blobs(resident: Resident, entries: list[Entry]) -> list[Blob]:
    payloads = [getattr(entry, field) for entry in entries for field in entry.PAYLOADS]
    if base := next((entry for entry in entries if isinstance(entry, Snapshot)), None):
        kept = Kept.model_validate_json(await resident.journal.text(base.kept))
        payloads += [*kept.promises.values(), *(each.args for each in kept.queue)]
        payloads += [each.args for each in kept.schedules]
    return list({each.sha256: each for each in payloads if isinstance(each, Blob)}.values())
