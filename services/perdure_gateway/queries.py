"""The routes' query strings."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from perdure_contracts import limits
from perdure_contracts.oplog_api import (
    AgentQuery,
    EntryQuery,
    InvocationWindow,
    PageRequest,
    TimelineWindow,
)
from perdure_contracts.problems import Code, Refusal

# Contracts are built on first use, and FastAPI then lets one of pydantic's warnings into the log.
_BUILT_NOW = ConfigDict(defer_build=False)


class AgentFilter(AgentQuery):
    model_config = _BUILT_NOW


class EntryFilter(EntryQuery):
    model_config = _BUILT_NOW


class InvocationPosition(InvocationWindow):
    model_config = _BUILT_NOW


class TimelinePosition(TimelineWindow):
    model_config = _BUILT_NOW


class Page(PageRequest):
    model_config = _BUILT_NOW | ConfigDict(extra="forbid")


class HistoryPosition(PageRequest):
    model_config = _BUILT_NOW

    since: int = Field(default=0, ge=0)
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)


class _Order(BaseModel):
    # To ignore a misspelt `dry_run`, `key` or `to` would be to do something else in earnest.
    model_config = ConfigDict(extra="forbid")


class Activation(_Order):
    activate: bool = True


class Timing(_Order):
    at: str | None = Field(default=None, description="RFC 3339, or a local time in `zone`.")
    cron: str | None = Field(default=None, max_length=limits.KEY_CHARS)
    zone: str | None = Field(default=None, description="An IANA name. For `cron`, UTC if absent.")


class Cancellation(_Order):
    key: str | None = None


class Cut(_Order):
    to: int | None = Field(default=None, ge=0)
    invocations: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if self.to is not None and self.invocations is not None:
            raise Refusal(Code.INVALID, "Give `to` or `invocations`, not both.")
        return self


class ForkCut(Cut):
    into: str


class Move(_Order):
    revision: str | None = Field(default=None, max_length=limits.KEY_CHARS)
    how: Literal["replay", "snapshot"] = "replay"
    dry_run: bool = False
