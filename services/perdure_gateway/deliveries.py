"""From whatever was posted to a webhook to a promise's value."""

import json
from urllib.parse import parse_qs

from perdure_contracts.problems import Code, Refusal
from perdure_gateway.bodies import json_text, utf8


def delivered_value(body: bytes, content_type: str) -> str:
    """JSON text. A body that is JSON is taken as such, as curl and browsers label it otherwise."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.startswith("multipart/"):
        detail = "A webhook takes no multipart body. Send JSON, a URL-encoded form or text."
        raise Refusal(Code.INVALID, detail)
    if not body.strip():
        return "null"
    try:
        return json_text(body)
    except Refusal:
        if media_type.endswith(("/json", "+json")):
            raise
    text = utf8(body)
    value = _form(text) if media_type == "application/x-www-form-urlencoded" else text
    return json.dumps(value, ensure_ascii=False)


def _form(text: str) -> dict[str, str | list[str]]:
    try:
        fields = parse_qs(text, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(Code.MALFORMED, "The form is not UTF-8. Send it as UTF-8.") from None
    return {name: values if values[1:] else values[0] for name, values in fields.items()}
