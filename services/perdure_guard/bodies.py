"""Events as they are stored, made quickly for the usual ones.

Two allowed calls of one tool in one session differ only in their time, their id, and their
arguments or result. So the rest is dumped and redacted once, and kept as a frame.
"""

from collections.abc import Hashable

from perdure_contracts import limits
from perdure_contracts.record import Event
from perdure_gate.events import Body, redacted_body
from perdure_gate.redaction import Redactor
from perdure_guard.recent import Recent

_OWN = ("args", "result")
_USUAL = frozenset(
    (
        "kind",
        "at",
        "source",
        "client",
        "machine",
        "session",
        "call",
        "call_id",
        "verdict",
        "outcome",
    )
)
_NO_RULE_MATCHED = frozenset({"revision"})


class Bodies:
    """For one thread."""

    def __init__(self) -> None:
        self._frames: Recent[Hashable, Body] = Recent(limits.GUARD_RECENT_CALLS)

    def of(self, event: Event, redactor: Redactor) -> Body:
        """The same as `redacted_body(event.body(), redactor)`."""
        key = _likeness(event, redactor)
        if event.call and (frame := self._frames.get(key)):
            own: Body = {"args": event.call.args} if event.call.args else {}
            if event.call.result:
                own["result"] = {"text": event.call.result.text}
            if "redaction" not in (cleaned := redacted_body({"call": own}, redactor)):
                call = frame["call"] | cleaned["call"]
                return frame | {"at": event.at, "call_id": event.call_id, "call": call}
        body = redacted_body(event.body(), redactor)
        if key and "redaction" not in body:
            rest = {name: value for name, value in body["call"].items() if name not in _OWN}
            self._frames[key] = body | {"call": rest}
        return body


def _likeness(event: Event, redactor: Redactor) -> Hashable:
    """All that is in its frame. Nothing, if it is no usual event."""
    call, verdict = event.call, event.verdict
    if not (call and verdict and event.call_id and event.model_fields_set <= _USUAL):
        return None
    if not verdict.model_fields_set <= _NO_RULE_MATCHED:
        return None
    if (result := call.result) and (
        result.findings or result.injection_coverage or result.injection_score or not result.text
    ):
        return None
    return (
        (redactor, event.kind, event.outcome, verdict.revision),
        (event.source, event.client, event.machine, event.session),
        (call.source, call.client, call.cwd, call.machine.name, call.user.name, call.user.home),
        (call.session.id, call.session.labels, call.tool.name, call.tool.kind, call.tool.server),
    )
