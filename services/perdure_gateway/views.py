"""From what the services keep to what the API shows."""

from typing import Any, TypeVar

from pydantic_core import from_json

from perdure_contracts.entries import Entry
from perdure_contracts.http import AgentView, AppView, BlobLink, EntryView, rfc3339
from perdure_contracts.oplog_api import AgentSummary
from perdure_contracts.payloads import Blob, Payload
from perdure_contracts.revisions import Revision
from perdure_contracts.tokens import Caller, Permission

BLOB_PATH = "/v1/blobs/{sha256}/{size}"

View = TypeVar("View", bound=AgentView)

_INSTANTS = {"next", "retry_at", "until"}


def app_view(revision: Revision) -> AppView:
    return AppView(
        app=revision.manifest.app,
        revision=revision.id,
        deployed_at=revision.deployed_at,
        agents=revision.definitions.agents,
        tools=sorted(revision.definitions.tools),
    )


def agent_view(view_type: type[View], agent: AgentSummary, caller: Caller) -> View:
    # Why an agent stopped may quote its log: a divergence shows both calls, with their arguments.
    hidden = None if caller.may(Permission.INSPECT) else {"reason"}
    return view_type.model_validate(agent.model_dump(exclude=hidden))


def entry_view(entry: Entry) -> EntryView:
    fields = entry.model_dump(exclude_none=True)
    for name in _INSTANTS & fields.keys():
        fields[name] = rfc3339(fields[name])
    for name in entry.PAYLOADS:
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
