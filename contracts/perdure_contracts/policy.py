"""A workspace's policy, as a stream of changes: to its rules, its settings and its containment."""

from typing import Literal

from pydantic import Field

from perdure_contracts.base import Contract, Instant
from perdure_contracts.rules import Measure, OnTimeout, Rule

POLICY = "POLICY"
"""The stream. Nothing is ever removed from it."""
RULES_SUBJECT = "policy.rules"
SETTINGS_SUBJECT = "policy.settings"
CONTAINMENT_SUBJECT = "policy.containment.changes"
LOCKDOWN_SUBJECT = "policy.containment.by-rule"
"""The one subject that enforcement points write to. A `Lockdown` can only tighten."""


class Change(Contract):
    version: Literal[1] = 1
    by: str
    at: Instant
    note: str = ""


class RuleSet(Change):
    revision: int
    text: str
    """The file, as its author wrote it."""
    rules: tuple[Rule, ...]
    restores: int | None = None
    """The revision that this one rolls back to."""


class ReviewerModel(Contract):
    api: Literal["anthropic", "openai"]
    url: str
    model: str
    secret: str | None = None
    """The name of the stored secret that holds its API key."""


class Settings(Contract):
    wait: float = Field(default=30, gt=0)
    on_timeout: OnTimeout = "block"
    safe: tuple[str, ...] = ("kind:read",)
    """What a restricted session may still call: tools by name, and kinds as `kind:read`."""
    reviewer: ReviewerModel | None = None
    """The reviewer agent is off without one."""


class SettingsChange(Change):
    settings: Settings


class Target(Contract):
    scope: Literal["machine", "agent", "session"]
    name: str


class Containment(Change, Target):
    measure: Measure
    lifted: bool = False


class Lockdown(Contract):
    """A rule has locked a session down."""

    version: Literal[1] = 1
    session: str
    rules: tuple[str, ...]
    revision: int
    at: Instant
