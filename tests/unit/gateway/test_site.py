import pytest
from starlette.requests import Request

from perdure_contracts.problems import Refusal
from perdure_gateway.signin.site import Site

SITE = Site("https://Agents.example.com", ["", " other.example.com:8443", "*.corp.example"])


def request(method="GET", **headers):
    listed = [(name.replace("_", "-").encode(), text.encode()) for name, text in headers.items()]
    return Request({"type": "http", "method": method, "headers": listed})


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1:8080", "10.1.2.3", "[::1]:80", "localhost:8080", "a.localhost"),
        *("perdure-gateway", "perdure-gateway.x.svc", "perdure-gateway.x.svc.cluster.local.:80"),
        *("AGENTS.example.com", "other.example.com", "a.b.corp.example"),
    ],
)
def test_the_gateway_answers_to_its_own_names(host):
    SITE.check_host(request(host=host))


@pytest.mark.parametrize(
    "host",
    [
        *("example.com", "127.0.0.1.example.com", "localhost.example.com", "a.agents.example.com"),
        *("notcorp.example", "agents.example.com@example.com", "example.com.", "[", ""),
    ],
)
def test_it_refuses_any_other(host):
    with pytest.raises(Refusal, match="PERDURE_ALLOWED_HOSTS"):
        SITE.check_host(request(host=host))


def test_a_star_allows_any_name():
    Site(None, ["*"]).check_host(request(host="example.com"))


def test_behind_a_proxy_that_changes_the_host_the_public_origin_is_ours():
    SITE.check_sender(request("POST", host="perdure-gateway", origin="https://agents.example.com"))
    with pytest.raises(Refusal, match="another site"):
        SITE.check_sender(request("POST", host="perdure-gateway", origin="https://example.com"))


def test_over_tls_a_cookie_that_a_neighbour_could_have_set_is_ignored():
    assert SITE.cookie(request(host="agents.example.com", cookie="perdure-80=a")) == ""
    assert SITE.cookie(request(host="agents.example.com", cookie="__Host-perdure=a")) == "a"
    assert SITE.cookie(request(host="localhost:81", cookie="perdure-80=a; perdure-81=b")) == "b"
