"""From what the services keep to what the API shows."""

from typing import Any, TypeVar

from pydantic_core import from_json

from perdure_contracts.entries import Entry, Report
from perdure_contracts.executor_api import Inspection
from perdure_contracts.holdings import INITIAL, HeldCard
from perdure_contracts.http import BLOB_PATH, rfc3339
from perdure_contracts.manifest import MANIFEST_FILE, Card
from perdure_contracts.oplog_api import AgentSummary
from perdure_contracts.payloads import Blob, Payload
from perdure_contracts.revisions import Revision
from perdure_contracts.tokens import Caller, Permission
from perdure_contracts.views import (
    AgentView,
    AppView,
    BlobLink,
    EntryView,
    InspectionView,
    ScheduleView,
)

View = TypeVar("View", bound=AgentView)

_INSTANTS = {"next", "retry_at", "until"}


def app_view(revision: Revision) -> AppView:
    return AppView(
        app=revision.manifest.app,
        revision=revision.id,
        deployed_at=revision.deployed_at,
        agents=revision.definitions.agents,
        tools=sorted(revision.definitions.tools),
        packages=revision.definitions.packages,
    )


def agent_view(view_type: type[View], agent: AgentSummary, caller: Caller) -> View:
    # Why an agent stopped may quote its log: a divergence shows both calls, with their arguments.
    hidden = None if caller.may(Permission.INSPECT) else {"reason", "warning"}
    return view_type.model_validate(agent.model_dump(exclude=hidden))


def inspection_view(inspection: Inspection) -> InspectionView:
    holdings = inspection.holdings
    written = (card for card in inspection.initial_cards if card != Card())
    initial = [HeldCard(id=INITIAL, card=card, by=MANIFEST_FILE) for card in written]
    schedules = sorted(inspection.schedules, key=lambda schedule: schedule.next)
    return InspectionView(
        revision=inspection.revision,
        cards=[held for held in (*initial, *holdings.cards) if held.id not in holdings.revoked],
        revoked=list(holdings.revoked),
        loans=list(holdings.loans.values()),
        schedules=[ScheduleView(key=each.id, **dict(each)) for each in schedules],
        promises=inspection.promises,
        holds=inspection.holds,
    )


def entry_view(entry: Entry) -> EntryView:
    fields = entry.model_dump(exclude_none=True)
    for name in _INSTANTS & fields.keys():
        fields[name] = rfc3339(fields[name])
    if at := fields.get("target", {}).get("at"):
        fields["target"]["at"] = rfc3339(at)
    if terms := fields.get("terms"):
        terms["until"] = rfc3339(terms["until"])
    for name in ("value",) if isinstance(entry, Report) else entry.PAYLOADS:
        if fields.pop(name, None) is not None:
            fields |= _payload_view(name, getattr(entry, name))
    return EntryView(**fields)


def _payload_view(name: str, payload: Payload) -> dict[str, Any]:
    if isinstance(payload, Blob):
        blob = payload.model_dump()
        return {f"{name}_blob": BlobLink(**blob, href=BLOB_PATH.format(**blob))}
    try:
        return {name: from_json(payload, allow_inf_nan=False)}
    except ValueError:
        # A worker wrote this text, and one odd value must not make the whole log unreadable.
        return {f"{name}_text": payload}
