import asyncio
from unittest.mock import AsyncMock, Mock

import httpx
import pytest

from perdure_bus.otlp import Answer, find_destination
from perdure_cli import collector
from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_oplog import exporter

OTEL = "OTEL_EXPORTER_OTLP_"


@pytest.mark.parametrize(
    ("setting", "env", "url"),
    [
        ("http://a:4318", {f"{OTEL}ENDPOINT": "http://b"}, "http://a:4318/v1/traces"),
        ("https://a/otlp/v1/traces/", {}, "https://a/otlp/v1/traces"),
        (None, {f"{OTEL}ENDPOINT": "http://b/otlp/"}, "http://b/otlp/v1/traces"),
        (
            None,
            {f"{OTEL}ENDPOINT": "http://b", f"{OTEL}TRACES_ENDPOINT": "http://c/x"},
            "http://c/x",
        ),
    ],
)
def test_the_most_particular_address_counts(setting, env, url):
    assert str(find_destination(setting, env).url) == url


def test_traces_are_off_without_an_address():
    assert find_destination(None, {f"{OTEL}ENDPOINT": "", f"{OTEL}HEADERS": "a=b"}) is None


def test_headers_are_read_as_opentelemetry_writes_them():
    env = {f"{OTEL}HEADERS": "Authorization=Basic%20YQ==, team = a%2Cb,"}
    headers = {"authorization": "Basic YQ==", "team": "a,b"}
    assert find_destination("http://a", env).headers == headers


@pytest.mark.parametrize("text", ["hunter2:4317", "ftp://hunter2", "http://", "http://hunter2:x"])
def test_a_bad_address_is_named_and_not_repeated(text):
    with pytest.raises(ValueError, match=r"^PERDURE_OTLP_URL: write") as raised:
        find_destination(text, {})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("text", ["hunter2", "a=hunter2%0D%0Ab: c", "a b=hunter2", "a=hunter2é"])
def test_a_bad_header_is_named_and_not_repeated(text):
    with pytest.raises(ValueError, match=rf"^{OTEL}HEADERS: write") as raised:
        find_destination("http://a", {f"{OTEL}HEADERS": text})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("86400", limits.COLLECTOR_PAUSE_SECONDS),
        ("Fri, 31 Dec 2999 23:59:59 GMT", limits.COLLECTOR_PAUSE_SECONDS),
        ("Fri, 31 Dec 1999 23:59:59 GMT", 0),
        ("-1", 0),
        ("soon", 0),
        ("", 0),
    ],
)
async def test_retry_after_is_read_as_seconds_or_as_a_date(header, seconds):
    busy = httpx.MockTransport(lambda _: httpx.Response(429, headers={"Retry-After": header}))
    async with httpx.AsyncClient(transport=busy) as client:
        assert await find_destination("http://a", {}).post(client, b"") == (429, seconds)


@pytest.fixture
def busy_once(monkeypatch):
    """A collector that asks for 7 s and then accepts. Its `steps` are the posts and the pauses."""
    steps, answers = [], iter([Answer(503, 7), Answer(200)])

    async def post(*_):
        steps.append("post")
        return next(answers)

    async def sleep(seconds):
        steps.extend([seconds] if seconds else [])

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return Mock(post=post, steps=steps)


async def test_spans_wait_for_as_long_as_the_collector_asks(busy_once, monkeypatch):
    monkeypatch.setattr(exporter, "encode_spans", lambda *_: b"")
    database = Mock(write=AsyncMock(return_value=[1]), read=AsyncMock(return_value=[{"id": 1}]))
    spans = exporter.Exporter(database, None, busy_once, None)
    with pytest.raises(Refusal):
        await spans.export()
    await spans.export()
    assert busy_once.steps == ["post", 7, "post"]


async def test_and_so_does_an_export_of_the_record(busy_once):
    async def pages():
        yield [{"index": 0, "event": {"at": 1}}]

    assert await collector.send(busy_once, pages()) == 1
    assert busy_once.steps == ["post", 7, "post"]
