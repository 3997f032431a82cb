"""Spans for OpenTelemetry."""

from perdure_contracts.entries import End, Invoke, Start
from perdure_contracts.payloads import Failure
from perdure_gate.redaction import Redactor
from perdure_oplog.spans import Stretch, encode_spans
from tests.support.planted import leaks, one


def test_no_name_in_a_span_holds_a_secret():
    secrets = agent, tool, error = [one(kind) for kind in ("email", "npm_token", "stripe_key")]
    invoke = Invoke.model_construct(key="k", method="run", caller="")
    end = End(start=2, outcome="error", error=Failure(type=error.value, message=""))
    stretch = Stretch(
        f"shop/Cart/{agent.value}", invoke, Start(tool=tool.value, args="{}"), end, []
    )
    body = encode_spans([stretch], Redactor("key"))
    assert leaks(secrets, body) == []
    assert body.count(b"[REDACTED:") == 3
