"""The record as OpenTelemetry logs."""

import json
import os
from collections.abc import AsyncIterator, Sequence
from typing import Any

import tenacity
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope
from opentelemetry.proto.logs.v1 import logs_pb2 as logs
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from perdure._http import HttpClient
from perdure_bus.otlp import Answer, Destination, attributes, find_destination
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.columns import COLUMNS, text_at

Entry = dict[str, Any]

_INFO = logs.SEVERITY_NUMBER_INFO, "INFO"
_WARN = logs.SEVERITY_NUMBER_WARN, "WARN"
_ERROR = logs.SEVERITY_NUMBER_ERROR, "ERROR"
_LEVELS = {"warning": _WARN, "block": _WARN, "critical": _ERROR, "lockdown": _ERROR}
"""By an alert's severity, or a verdict's action."""


def destination_of(url: str) -> Destination:
    try:
        destination = find_destination(url or "-", os.environ, "logs", "--otlp")
    except ValueError as error:
        raise Refusal(Code.INVALID, str(error)) from None
    assert destination
    return destination


async def send(destination: Destination, pages: AsyncIterator[Sequence[Entry]]) -> int:
    """Return how many entries the collector has taken."""
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(lambda answer: answer.is_worth_retrying),
        wait=_pause,
        stop=tenacity.stop_after_delay(limits.UNAVAILABLE_SECONDS),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    sent = 0
    async with HttpClient(timeout=None) as client:
        async for page in pages:
            answer: Answer = await retrying(destination.post, client, encode(page))
            if not answer.is_accepted:
                first = page[0]["index"]
                raise Refusal(
                    Code.UNAVAILABLE,
                    f"{destination.complaint(answer)} Check that it takes OTLP logs over HTTP, and "
                    f"check OTEL_EXPORTER_OTLP_HEADERS. Then go on with --start {first}.",
                )
            sent += len(page)
    return sent


def _pause(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    answer: Answer = state.outcome.result()
    return max(answer.retry_after, tenacity.wait_random_exponential(multiplier=0.1, max=5)(state))


def encode(entries: Sequence[Entry]) -> bytes:
    scope = InstrumentationScope(name="perdure.record")
    resource = logs.ResourceLogs(
        resource=Resource(attributes=attributes({"service.name": "perdure"})),
        scope_logs=[logs.ScopeLogs(scope=scope, log_records=map(_log_record, entries))],
    )
    return bytes(ExportLogsServiceRequest(resource_logs=[resource]).SerializeToString())


def _log_record(entry: Entry) -> logs.LogRecord:
    event, at = entry["event"], entry["event"]["at"]
    fields = {name: text_at(event, place) for name, place in COLUMNS.items()}
    number, level = _LEVELS.get(fields["severity"] or fields["verdict"], _INFO)
    facts = {f"perdure.{name}": text for name, text in fields.items() if text}
    return logs.LogRecord(
        time_unix_nano=at * 1000 if isinstance(at, int) and at > 0 else 0,
        observed_time_unix_nano=now() * 1000,
        severity_number=number,
        severity_text=level,
        body=AnyValue(string_value=json.dumps(event, ensure_ascii=False)),
        attributes=attributes({"perdure.index": entry["index"], **facts}),
    )
