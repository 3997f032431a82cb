"""The query strings of the routes that give pages."""

from pydantic import ConfigDict, Field

from perdure_contracts import limits
from perdure_contracts.oplog_api import AgentQuery, EntryQuery, PageRequest

# Contracts are built on first use, and FastAPI then lets one of pydantic's warnings into the log.
_BUILT_NOW = ConfigDict(defer_build=False)


class AgentFilter(AgentQuery):
    model_config = _BUILT_NOW


class EntryFilter(EntryQuery):
    model_config = _BUILT_NOW


class HistoryPosition(PageRequest):
    model_config = _BUILT_NOW

    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
