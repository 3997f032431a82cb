"""What a frame says in its margin about its calls, so that the record can read it by itself.

A replay never looks here. Without it the record would have to keep, and after each crash rebuild,
the open calls, labels and manifest of every agent.
"""

from pydantic import Field

from perdure_contracts.base import Contract, HotContract
from perdure_contracts.calls import Tool
from perdure_contracts.entries import Via
from perdure_contracts.frames import Frame
from perdure_contracts.rules import Stage


class Judgement(HotContract):
    """One time that the policy was asked about a call, and had not said the same before."""

    stage: Stage = "call"
    labels: tuple[str, ...] = ()
    """The session's, as the rules saw them."""
    cleared: int | None = None
    """The revision of rules that had nothing to say. If absent, the verdict is the entry itself."""
    masked: bool = False
    """Whether the entry's arguments have a handle where the rules saw a secret."""
    findings: tuple[str, ...] = ()


class Gloss(Contract):
    """Beside a `start`, a `verdict` or an `end`."""

    entry: int
    tool: Tool
    via: Via = "tool"
    judged: list[Judgement] = Field(default_factory=list)
    """Those that no earlier gloss has told of, oldest first."""


class GlossedFrame(Frame):
    margin: list[Gloss] = Field(default_factory=list)
    incarnation: str = ""
    """Only in the audit stream, where each invocation numbers its entries from 0."""
