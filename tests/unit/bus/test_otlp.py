import pytest

from perdure_bus.otlp import find_destination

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
