"""Developers' machines: how the gateway knows them, and what their guards send and get."""

import re
from typing import Annotated, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.calls import Call
from perdure_contracts.holds import ID
from perdure_contracts.http import Timestamp
from perdure_contracts.ledger import Enrol, Hash, Index
from perdure_contracts.policy import AnyChange, Containment, Keys, Lockdown, Target
from perdure_contracts.policy_api import Exact
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import Receipt
from perdure_contracts.rules import Measure, Terms
from perdure_contracts.tokens import TOKEN_NAME

PATH = "/v1/machines"
GUARD_PATH = "/v1/guard"
"""Only machines are let in here, and they are let in nowhere else."""
ENROLMENT_PATH = f"{GUARD_PATH}/enrolment"

INVITATION, CREDENTIAL = "perdure-enrol", "perdure-machine"
"""A machine's two tokens read `<one of these>.<its name>.<secret>`."""

State = Literal["invited", "expired", "enrolled", "left", "revoked"]
Line = Annotated[str, Field(max_length=limits.REPORT_TEXT_CHARS)]


def fitted(text: str) -> str:
    """As a `Line`. A file's name may hold bytes that are no text."""
    return text.encode(errors="replace").decode()[: limits.REPORT_TEXT_CHARS]


def is_machine_name(name: str) -> bool:
    return re.fullmatch(TOKEN_NAME, name) is not None


def checked_machine_name(name: str) -> str:
    if not is_machine_name(name):
        raise Refusal(
            Code.INVALID,
            f"{name!r} cannot name a machine. Use up to {limits.TOKEN_NAME_CHARS} lower-case "
            "letters, digits, - and _, and begin with a letter or a digit.",
        )
    return name


def name_in(token: str, kind: str) -> str | None:
    parts = token.split(".")
    return parts[1] if len(parts) == 3 and parts[0] == kind and is_machine_name(parts[1]) else None


def log_prefix(machine: str) -> str:
    """With which its log's name begins, so that no machine can claim, or revoke, another's."""
    return f"perdure/machine/{machine}/"


def machine_of(target: Target) -> str:
    """The machine that a measure falls on, if any. Its sessions are `machine:client:id`."""
    machine, colon, _ = target.name.partition(":")
    return machine if target.scope == ("session" if colon else "machine") else ""


def slot_of(change: AnyChange | Keys) -> str:
    """Of the changes that have one slot, only the newest counts."""
    if isinstance(change, Lockdown):
        change = change.containment()
    if isinstance(change, Containment):
        return f"{change.measure} {change.scope} {change.name}"
    return type(change).__name__


# What a guard says of its machine


class WiredClient(Contract):
    name: Line
    fault: Line = ""
    """Why the client does not ask the guard, as far as its settings show."""
    fix: Line = ""


class Quiet(Contract):
    """A client has run tools that no hook reported."""

    client: Line
    """Empty for proxied traffic that names no client."""
    evidence: Literal["transcript", "proxy"]
    since: Line
    """RFC 3339."""
    tools: int
    fix: Line


class ShadowTool(Contract):
    name: Line
    installed: bool
    running: bool
    can_be_wired: bool


class ConfigFinding(Contract):
    kind: Literal["plaintext-secret", "unpinned-server", "permissions-off", "unreadable"]
    client: Line
    file: Line
    name: Line
    """Of the variable, the server or the setting. Never a value."""
    where: Line = ""
    """The keys that lead to it."""


class Scan(Contract):
    clients: list[WiredClient] = Field(default_factory=list)
    shadow: list[ShadowTool] = Field(default_factory=list)
    processes_scanned: bool = False
    findings: list[ConfigFinding] = Field(default_factory=list, max_length=limits.REPORT_FINDINGS)
    findings_left_out: int = 0


class Fault(Contract):
    kind: Literal["link", "policy", "upload", "spool-full", "record-rewritten"]
    detail: Line
    fix: Line = ""


class Report(Scan):
    release: Line = ""
    platform: Line = ""
    user: Line = ""
    failure_mode: Literal["open", "closed"] = "open"
    revision: int = 0
    unsent: int = 0
    """Entries that wait in its spool."""
    quiet: list[Quiet] = Field(default_factory=list)
    faults: list[Fault] = Field(default_factory=list)


# In the buckets `MACHINES` and `REPORTS`


class StoredMachine(Contract):
    """Under `machine.<name>`. It is changed only by compare-and-set."""

    version: Literal[1] = 1
    name: str
    invitation_sha256: str
    invited_by: str
    invited_at: Instant
    expires_at: Instant
    credential_sha256: str | None = None
    """From the moment that a guard claims the invitation."""
    log: str | None = None
    enrolled_at: Instant | None = None
    ended_at: Instant | None = None
    ended_by: str | None = None

    def state(self, now: Instant) -> State:
        if self.ended_at:
            return "left" if self.ended_by == credential_of(self.name) else "revoked"
        if self.enrolled_at:
            return "enrolled"
        return "invited" if now < self.expires_at else "expired"


class StoredReport(Contract):
    """In `REPORTS`, under `report.<name>`, so that no report can undo a revocation."""

    version: Literal[1] = 1
    log: str
    """Tells it from the report of an earlier machine of that name."""
    at: Instant
    report: Report


class Following(Contract):
    """Under `following.<name>`: a guard's last request for the policy."""

    version: Literal[1] = 1
    after: Index
    """It has all that concerns it, up to this sequence."""
    until: Instant
    """If it has not asked again by then, it is not connected."""


def credential_of(machine: str) -> str:
    """How holds and the record name a machine that acts."""
    return f"machine:{machine}"


# For people


class Invite(Exact):
    name: str
    expires_in: float = Field(
        default=limits.INVITATION_SECONDS, gt=0, le=limits.INVITATION_MOST_SECONDS
    )
    """Seconds."""


class Invitation(Contract):
    name: str
    token: str
    expires_at: Timestamp


class MachineView(Contract):
    name: str
    state: State
    invited_by: str
    invited_at: Timestamp
    expires_at: Timestamp
    """Of its invitation."""
    enrolled_at: Timestamp | None
    ended_at: Timestamp | None
    ended_by: str | None
    log: str | None
    """Its name among the record's sources."""
    last_seen: Timestamp | None
    online: bool
    contained: list[Measure]
    """On the machine as a whole."""
    report: Report | None
    """The last one, in the machine's own words."""


class MachineList(Contract):
    machines: list[MachineView]
    cursor: str | None


# For guards


class Joining(Contract):
    credential_sha256: Hash
    """The guard makes its own credential, so a request that is sent again changes nothing."""
    enrol: Enrol


class Welcome(Contract):
    policy_key: str
    redaction_key: str = Field(repr=False)
    receipt: Receipt


class Relayed(Contract):
    """A message of the stream `POLICY`, as it is stored."""

    subject: str
    sequence: Index
    body: str


class PolicyNews(Contract):
    changes: list[Relayed]
    """The newest in each slot that concerns the machine, in the stream's order."""
    end: Index
    """What to send as `after` next time."""


class Upload(Contract):
    lines: list[str] = Field(default_factory=list, max_length=limits.RECORD_BATCH_ENTRIES)
    seen: Index = 0
    """The size of the newest checkpoint that the guard holds."""


class GuardHold(Contract):
    """As `HoldRequest` has it. The gateway adds who is asking."""

    call: Call
    args: str
    terms: Terms
    sent_at: Instant
    """By the clock that `terms.until` is on."""
    waiter: str = Field(min_length=1, max_length=limits.KEY_CHARS)
    joined: str | None = Field(default=None, pattern=ID)
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
