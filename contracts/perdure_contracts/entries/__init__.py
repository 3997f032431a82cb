"""The entries of an agent's log. docs/log.md says how they follow one another."""

from typing import Annotated

from pydantic import Field

from perdure_contracts.entries.base import Command, Event, Note
from perdure_contracts.entries.bases import Branch, Delete, Fork, Kept, Revert, Snapshot, Unsaved
from perdure_contracts.entries.calls import (
    Abandon,
    Admit,
    Attempt,
    Defer,
    End,
    Setback,
    Start,
    Target,
    Via,
    Wait,
)
from perdure_contracts.entries.cards import Grant, Lend, Recall, Revoke
from perdure_contracts.entries.invocations import (
    Abort,
    Begin,
    Cancel,
    Complete,
    Finish,
    Invoke,
    Schedule,
    Unschedule,
)
from perdure_contracts.entries.lifecycle import (
    Claim,
    Crash,
    Create,
    Park,
    Resume,
    Sleep,
    Update,
    Wake,
)
from perdure_contracts.entries.notes import Denial, Log, Report
from perdure_contracts.entries.verdicts import Held, Judged, Ruled

Entry = Annotated[
    Delete | Fork | Revert | Snapshot | Unsaved
    | Abandon | Admit | Attempt | Defer | End | Setback | Start | Wait
    | Held | Judged | Ruled
    | Grant | Lend | Recall | Revoke
    | Abort | Begin | Cancel | Complete | Finish | Invoke | Schedule | Unschedule
    | Claim | Crash | Create | Park | Resume | Sleep | Update | Wake
    | Denial | Log | Report,
    Field(discriminator="kind"),
]  # fmt: skip

Remark = Denial | Log | Report
"""Every kind of `Note`."""

Output = Annotated[Start | Abandon | Finish | Remark, Field(discriminator="kind")]
"""The entries that an agent's code can cause. The executor writes all others on its own account."""

__all__ = [
    "Abandon", "Abort", "Admit", "Attempt", "Begin", "Branch", "Cancel", "Claim", "Command",
    "Complete", "Crash", "Create", "Defer", "Delete", "Denial", "End", "Entry", "Event", "Finish",
    "Fork", "Grant", "Held", "Invoke", "Judged", "Kept", "Lend", "Log", "Note", "Output", "Park",
    "Recall", "Remark", "Report", "Resume", "Revert", "Revoke", "Ruled", "Schedule", "Setback",
    "Sleep", "Snapshot", "Start", "Target", "Unsaved", "Unschedule", "Update", "Via", "Wait",
    "Wake",
]  # fmt: skip
