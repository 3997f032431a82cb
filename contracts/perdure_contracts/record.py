"""`Event`: what an entry of the record says, whatever its source. docs/record.md has each kind."""

from typing import Any, Literal, Self

from pydantic import Field

from perdure_contracts.base import Contract, Instant, now
from perdure_contracts.calls import Call, Source
from perdure_contracts.payloads import Blob, Failure, Outcome
from perdure_contracts.rules import Ruling, Terms, Verdict

# fmt: off
Kind = Literal[
    # A call's life. The events of one call share a `call_id`.
    "call",         # Made: `call`, and `verdict` if it has one yet. Exactly one for each call.
    "verdict",      # Judged later, or again: `call`, `verdict`.
    "hold",         # Held, or passed on to a person: `call`, `hold`, `terms`.
    "decision",     # A hold's end: `call`, `hold`, `ruling`.
    "result",       # `call` with its `result`, `outcome`, `error`, and any `verdict` on the result.
    # What else agents do, and what is done to them.
    "denial",       # Confinement refused code a file or a connection.
    "invocation",   # Of a durable agent's method.
    "agent",        # A durable agent was created, forked, given a card, deleted, ...
    "session",      # A guarded client's session began, ended or was restricted.
    "exchange",     # A request to a model and its answer, as a proxy saw them: `usage`.
    "report",       # What a machine says of itself: its clients, a scan's findings.
    # Changes to the workspace.
    "containment", "deployment", "rules", "settings", "token", "person", "secret", "key",
    # What is said about other entries, which `about` lists.
    "alert", "flag", "correction",
]
# fmt: on

Origin = Literal[Source, "guard", "workspace"]
"""A call's source; `guard` for a machine's own events; `workspace` for people's and services'."""

Severity = Literal["info", "warning", "critical"]

_USERS_VALUES: dict[str, Any] = {"call": {"args"}, "details": True}


class Usage(Contract):
    """Tokens, as the provider counted them."""

    provider: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None


class Redaction(Contract):
    """How the event differs from what happened. A field is named by its JSON Pointer."""

    changed: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The kinds that placeholders stand for, by field: `{"/call/args/url": ["password"]}`."""
    cut: dict[str, Blob] = Field(default_factory=dict)
    """The fields that were too large to keep whole, each with its digest and size."""
    absent: tuple[str, ...] = ()
    """The fields that the source did not keep, or that could not be read."""
    names: bool = False
    """Whether a model has looked for names and addresses. If not, patterns alone were applied."""


class Event(Contract):
    """Each field is filled in only where it applies, and is stored only if it is not its default.

    Only the redacted event is stored. It says in `redaction` what was changed.
    """

    version: Literal[1] = 1
    kind: Kind
    action: str = ""
    """Which of its kind, in a word or two for programs: `revoked`, `tool-changed`."""
    at: Instant
    """When it happened, by its source's clock."""
    source: Origin = "workspace"
    client: str = ""
    machine: str = ""
    session: str = ""
    """For a durable agent, its id."""
    by: str = ""
    """Who did it, if not the session: a token, a person, an agent's id, or `rule:<id>`."""
    name: str = ""
    """What it was done to: a method, an app, a token, a secret, a key, a server."""
    text: str = ""
    """For people: an alert's message, a note, a reason."""

    call_id: str = ""
    """No other call of the session has it."""
    call: Call | None = None
    """As rules saw it, with the session's labels of that moment.

    Later events of a call may leave `args` empty. They are then those of its `call` event.
    """
    verdict: Verdict | None = None
    hold: str = ""
    terms: Terms | None = None
    ruling: Ruling | None = None
    outcome: Outcome | None = None
    error: Failure | None = None
    usage: Usage | None = None

    severity: Severity | None = None
    about: tuple[int, ...] = ()
    """The indexes of earlier entries: the one that is corrected, or the evidence."""
    details: dict[str, Any] = Field(default_factory=dict)
    """What is particular to its kind and action."""
    redaction: Redaction = Field(default_factory=Redaction)

    @classmethod
    def of_call(cls, kind: Kind, call: Call, **fields: Any) -> Self:
        """An event of the call's source, client, machine and session. By default it is now."""
        where = {
            "at": now(),
            "source": call.source,
            "client": call.client,
            "machine": call.machine.name,
            "session": call.session.id,
        }
        return cls(kind=kind, call=call, **(where | fields))

    def body(self) -> dict[str, Any]:
        """As it is signed and stored."""
        body = self.model_dump(mode="json", exclude_defaults=True, exclude=_USERS_VALUES)
        body["version"] = self.version
        if self.verdict:
            body["verdict"]["action"] = self.verdict.action
        # As they are: pydantic would refuse deep nesting, and write null for an infinity.
        if self.call and self.call.args:
            body["call"]["args"] = self.call.args
        if self.details:
            body["details"] = self.details
        return body
