"""A workspace's rules, and the verdict that they give on a call."""

import hashlib
from typing import Literal, get_args

from perdure_contracts.base import Contract, Instant
from perdure_contracts.calls import Call

Action = Literal["allow", "flag", "redact", "ask", "block", "lockdown"]
STRICTNESS: dict[Action, int] = {action: rank for rank, action in enumerate(get_args(Action))}
REFUSALS: tuple[Action, ...] = ("block", "lockdown")

Stage = Literal["call", "result"]
Decider = Literal["user", "team", "reviewer"]
OnTimeout = Literal["block", "allow"]
Measure = Literal["restrict", "lockdown", "quarantine"]


class Examples(Contract):
    """Text is short for a shell call with that command."""

    match: tuple[str | Call, ...] = ()
    no_match: tuple[str | Call, ...] = ()


class Rule(Contract):
    id: str
    when: str
    """A CEL expression over a `Call`."""
    action: Literal["flag", "redact", "ask", "block", "lockdown"]
    reason: str = ""
    stage: Stage = "call"
    mode: Literal["enforce", "observe"] = "enforce"
    labels: tuple[str, ...] = ()
    decider: Decider = "team"
    wait: float | None = None
    """In seconds. Nothing, here and for `on_timeout`, means the workspace's setting."""
    on_timeout: OnTimeout | None = None
    reviewer_may_approve: bool = False
    examples: Examples = Examples()

    @property
    def fingerprint(self) -> str:
        """Two rules with the same one match the same calls."""
        return hashlib.sha256(f"{self.stage} {self.when}".encode()).hexdigest()[:16]


class Ask(Contract):
    """What one matching `ask` rule demands."""

    rule: str
    reason: str = ""
    decider: Decider = "team"
    wait: float | None = None
    on_timeout: OnTimeout | None = None
    reviewer_may_approve: bool = False


class Verdict(Contract):
    """It never holds a value from the call."""

    action: Action = "allow"
    revision: int = 0
    """Of the rule set. 0 means that the workspace has none."""
    rules: tuple[str, ...] = ()
    """Every enforced rule that matched, by id, the strictest first."""
    reason: str = ""
    """For whoever made the call: the reasons of the rules that gave the action."""
    unevaluated: tuple[str, ...] = ()
    """The rules that could not be evaluated. Those stricter than `flag` count as matched."""
    observed: tuple[str, ...] = ()
    """The rules in observe mode that matched."""
    labels: tuple[str, ...] = ()
    """To add to the session."""
    asks: tuple[Ask, ...] = ()
    redact: bool = False
    """Whether a `redact` rule matched, even if the action is a stricter one."""
    contained: Measure | None = None
    """The containment that refused the call, whatever the rules said."""
    injection_score: float | None = None
    injection_coverage: float | None = None
    """As the rules saw them, on a result, if any rule reads them."""


class Terms(Contract):
    """Those of all the `ask` rules that matched, taken together."""

    asks: tuple[Ask, ...]
    revision: int
    until: Instant
    on_timeout: OnTimeout


class Ruling(Contract):
    """The first one on a hold stands."""

    approved: bool
    how: Literal["person", "reviewer", "timeout", "withdrawn"]
    by: str = ""
    note: str = ""


class RuleChanges(Contract):
    """By id."""

    added: tuple[Rule, ...] = ()
    removed: tuple[Rule, ...] = ()
    changed: tuple[tuple[Rule, Rule], ...] = ()
    """Each as it was, and as it is."""
