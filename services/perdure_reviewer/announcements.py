"""What a webhook says of an event. No I/O.

Of a hold it never carries arguments, a folder, a result or a note: any of them may hold a secret.
So may a name, which is redacted.
"""

import html
import json
from typing import Literal

from perdure_contracts.holds import HoldEvent
from perdure_contracts.http import rfc3339
from perdure_contracts.record import Event
from perdure_contracts.record_api import Found
from perdure_gate.quoting import quoted
from perdure_gate.redaction import Redactor
from perdure_ledger.canonical import restored
from perdure_reviewer.life import outcome

Format = Literal["json", "slack"]

_OF_ALERTS = {"action", "severity", "text", "source", "client", "machine", "session"}
_OF_ALERTS |= {"by", "name", "hold", "about"}


def body_of(event: HoldEvent, form: Format, redactor: Redactor) -> bytes:
    body = _for_slack(event, redactor) if form == "slack" else _for_programs(event)
    return json.dumps(redactor.value(body).value).encode()


def alert_body(found: Found, form: Format) -> bytes:
    """For an alert or a flag, which the record has redacted."""
    event = Event.model_validate(restored(found.event))
    if form == "slack":
        what = " ".join(filter(None, (event.severity, event.kind))).capitalize()
        names = [quoted(each) for each in (event.action, event.machine, event.session) if each]
        lines = [" ".join([f"{what}:", *names]), json.dumps(event.text, ensure_ascii=False)]
        return json.dumps(_as_slack([*lines, f"perdure record show {found.index}"])).encode()
    data = {"index": found.index} | event.model_dump(mode="json", include=_OF_ALERTS)
    head = {"version": 1, "type": event.kind, "timestamp": rfc3339(max(event.at, 0))}
    return json.dumps(head | {"data": data}).encode()


def alert_name(found: Found) -> str:
    """With its time, since a record that is begun again has the same indexes."""
    at = found.event["at"]
    return f"{found.event['kind']}_{found.index}_{at if isinstance(at, int) else 0}"


def _for_programs(event: HoldEvent) -> dict[str, object]:
    hold, call = event.hold, event.hold.call
    data = {
        "id": hold.id,
        "state": hold.state,
        "source": call.source,
        "client": call.client,
        "session": call.session.id,
        "machine": call.machine.name,
        "tool": call.tool.model_dump(),
        "asks": [ask.model_dump(include={"rule", "reason", "decider"}) for ask in hold.terms.asks],
        "until": rfc3339(hold.terms.until),
        "on_timeout": hold.terms.on_timeout,
        "ruling": hold.ruling and hold.ruling.model_dump(exclude={"note"}),
    }
    return {
        "version": 1,
        "type": f"hold.{event.kind}",
        "timestamp": rfc3339(event.at),
        "data": data,
    }


def _for_slack(event: HoldEvent, redactor: Redactor) -> dict[str, object]:
    hold = event.hold
    # Before it is quoted, which may cut it through a secret.
    caller = redactor.text(hold.call.session.id or hold.credential).value
    call = f"The call to {quoted(hold.call.tool.name)} by {quoted(caller)}"
    if hold.ruling:
        lines = [f"{call} was {outcome(hold.ruling)} (hold {hold.id})."]
    else:
        decider = "the reviewer agent" if hold.is_under_review else "a person"
        lines = [f"{call} waits for {decider} until {rfc3339(hold.terms.until)}."]
        lines += [f"Rule {quoted(ask.rule)}: {quoted(ask.reason)}" for ask in hold.terms.asks]
        lines.append(f"perdure holds show {hold.id}")
    return _as_slack(lines)


def _as_slack(lines: list[str]) -> dict[str, object]:
    # Slack takes &, < and > for mentions and links even where `mrkdwn` is off.
    text = html.escape("\n".join(lines), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
