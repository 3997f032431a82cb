import pytest

from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.entries import (
    Attempt,
    Begin,
    Cancel,
    Claim,
    End,
    Finish,
    Revert,
    Setback,
    Start,
)
from perdure_contracts.payloads import Failure
from perdure_contracts.traces import span_id, trace_id
from tests.integration.bus.writer import invoke
from tests.integration.oplog.cluster import environment, execute, metric, open_client
from tests.integration.oplog.otlp_collector import attributes, run_collector
from tests.support.servers import run_nats
from tests.support.services import run_service
from tests.support.waiting import SECONDS, eventually


@pytest.fixture(scope="module")
def traced(postgres_server):
    url = postgres_server.create_database()
    with run_collector() as collector, run_nats() as nats_server:
        env = environment(nats_server, url) | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20sesame",
        }
        with run_service("oplog", env) as service:
            yield collector, nats_server, service, url


@pytest.fixture
def collector(traced):
    return traced[0]


@pytest.fixture
async def oplog(traced):
    async with open_client(traced[1]) as client:
        yield client


@pytest.fixture
def service(traced):
    return traced[2]


@pytest.fixture
def url(traced):
    return traced[3]


async def test_an_invocation_and_its_calls_are_spans_that_hold_no_values(oplog, collector):
    writer = await oplog.agent()
    error = Failure(type="KeyError", message="private message", traceback="private traceback")
    await writer.append(
        invoke("private key", '"private arguments"'),  # Entry 2
        Begin(invocation=2),
        Start(tool="knife", args='"private arguments"'),
        Start(tool="http", via="http", args="{}"),
    )
    await writer.append(
        Claim(executor="second"),
        Setback(start=4, cause="crash", error=error, retry_at=0),
        Attempt(start=4, number=2),
        End(start=4, outcome="ok", result='"private result"'),
        Finish(invocation=2, outcome="ok", result='"private result"'),
        End(start=5, outcome="error", error=error),
    )
    knife, whole, http = spans = await collector.received(oplog.app, 3)

    assert [span.name for span in spans] == ["knife", "Parcel.run", "http"]
    assert {span.trace_id.hex() for span in spans} == {trace_id(writer.id, writer.entries[2])}
    assert [span.span_id.hex() for span in spans] == [span_id(writer.id, n) for n in (4, 2, 5)]
    assert [span.parent_span_id for span in spans] == [whole.span_id, b"", whole.span_id]
    times = [writer.entries[index].at * 1000 for index in (2, 10)]
    assert [whole.start_time_unix_nano, whole.end_time_unix_nano] == times
    assert [(event.name, attributes(event)) for event in knife.events] == [
        ("claim", {"perdure.executor": "second"}),
        ("setback", {"perdure.cause": "crash", "error.type": "KeyError"}),
        ("attempt", {"perdure.number": 2}),
    ]
    assert [event.name for span in (whole, http) for event in span.events] == ["claim", "claim"]
    assert (knife.status.code, http.status.code) == (0, http.status.STATUS_CODE_ERROR)
    assert attributes(http)["error.type"] == "KeyError"
    for path, headers, body in collector.requests:
        assert (path, headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        assert headers["Authorization"] == "Bearer sesame"
        assert b"private" not in body


async def test_a_callers_trace_is_joined_and_an_invocation_without_a_finish_is_cancelled(
    oplog, collector
):
    writer = await oplog.agent()
    joining = invoke("a").model_copy(update={"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"})
    await writer.append(joining, Begin(invocation=2), invoke("b"), Cancel(invocation=4, by="me"))
    await writer.append(Revert(to=4, incarnation="2", key="a", method="on", by="me", request="r"))
    await writer.append(Finish(invocation=6, outcome="ok"))
    spans = await collector.received(oplog.app, 3)
    assert [(span.name, attributes(span)["perdure.outcome"]) for span in spans] == [
        ("Parcel.run", "cancelled"),
        ("Parcel.run", "cancelled"),
        ("Parcel.on", "ok"),
    ]
    assert (spans[1].trace_id.hex(), spans[1].parent_span_id.hex()) == ("ab" * 16, "cd" * 8)


async def test_a_collector_that_hangs_or_is_away_holds_up_nothing_and_gets_it_all_later(
    oplog, collector
):
    writer, before = await oplog.agent(), len(collector.requests)
    collector.answering.clear()
    await writer.run("first")
    await eventually(lambda: len(collector.requests) > before)
    await writer.run("second")
    assert (await oplog.show(writer)).invocations == 2
    collector.status = 503
    collector.answering.set()
    await eventually(lambda: len(collector.requests) > before + 1)
    collector.status = 200
    spans = await collector.received(oplog.app, 4)
    assert len({span.span_id for span in spans}) == len(spans) == 4


async def test_spans_that_are_refused_or_overtaken_by_too_many_are_dropped(
    oplog, collector, service, url
):
    writer, before = await oplog.agent(), metric(service, "spans_dropped_total")
    collector.status = 400
    await writer.run("refused")
    await eventually(lambda: metric(service, "spans_dropped_total") == before + 2)
    collector.status = 200
    await eventually(lambda: "answers 400" in service.log.read_text())
    oldest, newest = (f"({n}, 'app/Type/gone', 0, 1)" for n in (-limits.WAITING_SPANS, 0))
    await execute(url, f"INSERT INTO oplog.spans VALUES {oldest}, {newest}")
    await eventually(lambda: metric(service, "spans_dropped_total") == before + 3)


async def test_a_rebuilt_index_sends_no_old_spans(oplog, collector, url):
    writer = await oplog.agent()
    await writer.run("before")
    await collector.received(oplog.app, 2)
    await execute(url, "DROP SCHEMA oplog CASCADE")
    await Patience(SECONDS)(oplog.show, writer)
    await writer.run("after")
    spans = await collector.received(oplog.app, 4)
    assert [attributes(span)["perdure.index"] for span in spans] == [4, 2, 9, 7]
