"""A workspace's policy, as a stream of changes: to its rules, its settings and its containment."""

from typing import Literal

from pydantic import Field

from perdure_contracts.base import Contract, Instant
from perdure_contracts.rules import Measure, OnTimeout, Rule

POLICY = "POLICY"
"""The stream. Nothing is ever removed from it."""
SUBJECTS = "policy.>"
KEYS_SUBJECT = "policy.keys"
RULES_SUBJECT = "policy.rules"
SETTINGS_SUBJECT = "policy.settings"
CONTAINMENT_SUBJECTS = "policy.containment.*"
CONTAINMENT_SUBJECT = "policy.containment.changes"
LOCKDOWN_SUBJECT = "policy.containment.by-rule"
"""The one subject that enforcement points write to. A `Lockdown` can only tighten."""

VERSION = 1
KIND = "kind:"
"""In `Settings.safe`, before a kind of tool."""

Scope = Literal["machine", "agent", "session"]


class Signed(Contract):
    """Every message but a `Lockdown`. This wrapping is final: the version is in the change."""

    change: str
    """As JSON."""
    signature: str
    """Of `signed_bytes`, in hexadecimal."""


def signed_bytes(subject: str, sequence: int, change: str) -> bytes:
    """A change is signed for one place in the stream, so a copy of it is good nowhere else."""
    return f"perdure policy\n{subject}\n{sequence}\n{change}".encode()


class FormerKey(Contract):
    public_key: str
    until: int
    """The last stream sequence that it may have signed."""


class Keys(Contract):
    """Says who signs from here on, so that a follower can tell its own wrong key from a forgery."""

    version: Literal[1] = 1
    public_key: str
    former: tuple[FormerKey, ...] = ()
    """Those that it has taken over from, the oldest first."""
    at: Instant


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
    previous: int = 0
    """The stream sequence of the revision before."""


class ReviewerModel(Contract):
    api: Literal["anthropic", "openai"]
    url: str
    model: str
    secret: str | None = None
    """The name of the stored secret that holds its API key."""


class JailPolicy(Contract):
    """For the shell jail and the VM sandbox. A path is absolute, in `~`, or in the project."""

    version: Literal[1] = 1
    wrap: bool = True
    """Whether the guard puts shell calls in the jail."""
    deny_read: tuple[str, ...] = ()
    """These cannot be changed either."""
    deny_write: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    """Credentials that the baseline would hide."""
    hosts: tuple[str, ...] | None = None
    """All that a jailed command may reach, each as a card names it. Without it, any."""
    sandbox_hosts: tuple[str, ...] = ()
    """All that a VM may reach."""


class Settings(Contract):
    wait: float = Field(default=30, gt=0)
    on_timeout: OnTimeout = "block"
    safe: tuple[str, ...] = ("kind:read",)
    """What a restricted session may still call: `tool`, `server/tool` and kinds, as `kind:read`."""
    jail: JailPolicy = Field(default_factory=JailPolicy)
    reviewer: ReviewerModel | None = None
    """The reviewer agent is off without one."""
    patterns: dict[str, str] = Field(default_factory=dict)
    """What is redacted beside the built-in kinds: for each further kind, a pattern for RE2."""
    injection_score: bool = False
    """Whether a model scores results, for the rules that read the score."""
    injection_seconds: float = 2
    """How long a result may wait for that."""
    investigators: bool = False
    """Whether the reviewer's model reads finished sessions."""
    read_payloads: bool = False
    """Whether it then sees results too, and more of the arguments."""
    investigations_per_day: int = 100


class SettingsChange(Change):
    settings: Settings


class Target(Contract):
    scope: Scope
    name: str


class Containment(Change, Target):
    measure: Measure
    lifted: bool = False


class Lockdown(Contract):
    """A rule has locked a session down."""

    version: Literal[1] = 1
    session: str = Field(min_length=1)
    rules: tuple[str, ...]
    revision: int
    at: Instant

    def containment(self) -> Containment:
        return Containment(
            scope="session",
            name=self.session,
            measure="lockdown",
            by=f"rule:{','.join(self.rules)}",
            at=self.at,
            note=f"Revision {self.revision} of the rules.",
        )


AnyChange = RuleSet | SettingsChange | Containment | Lockdown
MODELS: dict[str, type[AnyChange | Keys]] = {
    KEYS_SUBJECT: Keys,
    RULES_SUBJECT: RuleSet,
    SETTINGS_SUBJECT: SettingsChange,
    CONTAINMENT_SUBJECT: Containment,
    LOCKDOWN_SUBJECT: Lockdown,
}
