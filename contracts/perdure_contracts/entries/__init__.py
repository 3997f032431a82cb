"""The entries of an agent's log. docs/log.md says how they follow one another."""

from typing import Annotated

from pydantic import Field

from perdure_contracts.entries.base import Command, Event, Note
from perdure_contracts.entries.calls import Abandon, Admit, Attempt, End, Setback, Start
from perdure_contracts.entries.invocations import Begin, Finish, Invoke
from perdure_contracts.entries.lifecycle import Claim, Crash, Create, Park, Resume, Sleep, Wake
from perdure_contracts.entries.notes import Denial, Log

Entry = Annotated[
    Create
    | Claim
    | Sleep
    | Wake
    | Crash
    | Park
    | Resume
    | Invoke
    | Begin
    | Finish
    | Start
    | Admit
    | Setback
    | Attempt
    | Abandon
    | End
    | Denial
    | Log,
    Field(discriminator="kind"),
]

Output = Annotated[Start | Abandon | Finish | Denial | Log, Field(discriminator="kind")]
"""The entries that an agent's code can cause. The executor writes all others on its own account."""

__all__ = [
    "Abandon", "Admit", "Attempt", "Begin", "Claim", "Command", "Crash", "Create", "Denial", "End",
    "Entry", "Event", "Finish", "Invoke", "Log", "Note", "Output", "Park", "Resume", "Setback",
    "Sleep", "Start", "Wake",
]  # fmt: skip
