"""What a `redact` rule leaves of a call's result. No I/O."""

from perdure_contracts import limits
from perdure_contracts.payloads import Failure, Result, exceeds
from perdure_contracts.web import HttpResponse
from perdure_gate.redaction import Redactor
from perdure_gate.redaction.cuts import widened
from perdure_gate.redaction.redactor import TOO_LARGE


class Uncleanable(Exception):
    """Its text says why."""


def clean_failure(error: Failure, redactor: Redactor) -> Failure:
    message, traceback = (redactor.text(text).value for text in (error.message, error.traceback))
    return Failure.of(error.type, widened(message), widened(traceback))


def clean_value(text: str, redactor: Redactor) -> Result:
    cleaned, findings = redactor.json(text)
    return _fitting(cleaned, findings)


def clean_response(text: str, redactor: Redactor) -> Result:
    response = HttpResponse.model_validate_json(text)
    body, findings = redactor.data(response.body)
    headers = []
    for name, value in response.headers:
        if name.lower() == "content-encoding" and value.lower() != "identity" and response.body:
            raise Uncleanable("it is packed in a way that was not asked for")
        if name.lower() == "content-length":
            headers.append((name, str(len(body)) if findings else value))
        else:  # With its name, which may be all that gives the value away.
            headers.append((name, redactor.text(f"{name}: {value}").value.partition(": ")[2]))
    cleaned = HttpResponse.of(response.status, headers, body, redactor.text(response.reason).value)
    return _fitting(str(cleaned.as_result().result), findings)


def _fitting(text: str, findings: tuple[str, ...]) -> Result:
    if TOO_LARGE in findings or exceeds(text, limits.VALUE_BYTES):
        raise Uncleanable(f"with its placeholders it would be over {limits.VALUE_BYTES:,} bytes")
    return Result.ok(text)
