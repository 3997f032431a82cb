"""The OpenTelemetry span of an invocation or a call, from its entries. There is no I/O here.

A span holds names, outcomes and the types of errors. It holds no argument, result or message,
and its names are redacted.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from perdure_bus.otlp import attributes
from perdure_contracts import limits
from perdure_contracts.entries import Branch, Entry, Invoke, Start
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result, storable
from perdure_contracts.traces import is_traceparent, span_id, trace_id
from perdure_gate.redaction import Redactor
from perdure_gate.redaction.cuts import widened
from perdure_oplog.batch import bigint
from perdure_oplog.projection import continued

EVENTS = {
    "claim": ("executor",),
    "attempt": ("number",),
    "setback": ("cause",),
    "crash": (),
    "park": (),
    "resume": (),
}
"""The kinds of entry that are a span's events, and which of their fields are shown."""

_KINDS = {
    "http": Span.SPAN_KIND_CLIENT,
    "agent": Span.SPAN_KIND_CLIENT,
    "send": Span.SPAN_KIND_PRODUCER,
}


class Stretch(NamedTuple):
    """The entries of one span."""

    agent: str
    invocation: Entry
    """Its own, or for a call the one that made it."""
    first: Entry
    last: Entry
    events: Sequence[Entry]


def encode_spans(stretches: Iterable[Stretch], redactor: Redactor) -> bytes:
    """The body of an OTLP request, in which each app is a service."""
    by_app = defaultdict(list)
    for stretch in stretches:
        if span := _span(stretch):
            by_app[AgentId.parse(stretch.agent).app].append(_redacted(span, redactor))
    scope = InstrumentationScope(name="perdure")
    resources = [
        ResourceSpans(
            resource=Resource(attributes=attributes({"service.name": app})),
            scope_spans=[ScopeSpans(scope=scope, spans=spans)],
        )
        for app, spans in by_app.items()
    ]
    return bytes(ExportTraceServiceRequest(resource_spans=resources).SerializeToString())


def _span(stretch: Stretch) -> Span | None:
    agent, accepted, first, last, events = stretch
    invoke = continued(accepted) if isinstance(accepted, Branch) else accepted
    if not isinstance(invoke, Invoke):
        return None
    if invoke.traceparent and not is_traceparent(invoke.traceparent):
        invoke = invoke.model_copy(update={"traceparent": None})
    outcome = last.outcome if isinstance(last, Result) else "cancelled"
    facts = {"perdure.agent": agent, "perdure.index": first.index, "perdure.outcome": outcome}
    if isinstance(first, Start):
        name, parent = first.tool, span_id(agent, invoke.index)
        kind = _KINDS.get(first.via, Span.SPAN_KIND_INTERNAL)
        facts |= {"perdure.via": first.via}
    else:
        name = f"{AgentId.parse(agent).type}.{invoke.method}"
        kind, parent = Span.SPAN_KIND_SERVER, (invoke.traceparent or "")[36:52]
        facts |= {"perdure.caller": invoke.caller}
    return Span(
        trace_id=bytes.fromhex(trace_id(agent, invoke)),
        span_id=bytes.fromhex(span_id(agent, first.index)),
        parent_span_id=bytes.fromhex(parent),
        name=storable(name, limits.KEY_CHARS),
        kind=kind,
        start_time_unix_nano=_nanoseconds(first),
        end_time_unix_nano=_nanoseconds(last),
        attributes=attributes(facts | _error_type(last)),
        events=map(_event, events),
        status=None if outcome == "ok" else Status(code=Status.STATUS_CODE_ERROR, message=outcome),
    )


def _redacted(span: Span, redactor: Redactor) -> Span:
    span.name = widened(redactor.text(span.name).value)
    for fact in chain(span.attributes, *(event.attributes for event in span.events)):
        if text := fact.value.string_value:
            fact.value.string_value = widened(redactor.text(text).value)
    return span


def _event(entry: Entry) -> Span.Event:
    facts = {f"perdure.{field}": getattr(entry, field) for field in EVENTS[entry.kind]}
    return Span.Event(
        name=entry.kind,
        time_unix_nano=_nanoseconds(entry),
        attributes=attributes(facts | _error_type(entry)),
    )


def _error_type(entry: Entry) -> dict[str, object]:
    return {"error.type": error.type} if (error := getattr(entry, "error", None)) else {}


def _nanoseconds(entry: Entry) -> int:
    return bigint(entry.at * 1000)
