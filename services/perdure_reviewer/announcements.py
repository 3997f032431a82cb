"""What the webhook says of an event. No I/O.

It never carries arguments, a folder, a result or a note: any of them may hold a secret. So may a
name, which is redacted.
"""

import base64
import hmac
import html
import json
from typing import Literal

from perdure_contracts.base import SECOND, Instant
from perdure_contracts.holds import HoldEvent
from perdure_contracts.http import rfc3339
from perdure_gate.quoting import quoted
from perdure_gate.redaction import Redactor
from perdure_reviewer.life import outcome

Format = Literal["json", "slack"]


def body_of(event: HoldEvent, form: Format, redactor: Redactor) -> bytes:
    body = _for_slack(event, redactor) if form == "slack" else _for_programs(event)
    return json.dumps(redactor.value(body).value).encode()


def headers_of(event: HoldEvent, body: bytes, key: bytes | None, at: Instant) -> dict[str, str]:
    """As Standard Webhooks has them, so that its libraries can check the signature."""
    name, seconds = f"{event.hold.id}_{event.kind}", str(at // SECOND)
    headers = {"Content-Type": "application/json", "webhook-id": name, "webhook-timestamp": seconds}
    if key:
        digest = hmac.digest(key, f"{name}.{seconds}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
    return headers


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
    # Slack takes &, < and > for mentions and links even where `mrkdwn` is off.
    text = html.escape("\n".join(lines), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
