import pytest

from perdure_contracts.problems import Refusal
from perdure_guard import routes
from perdure_guard.home import GuardHome


@pytest.mark.parametrize(
    ("kind", "upstream", "said"),
    [
        ("mcp", "example.com/mcp", "not a URL"),
        ("mcp", "http://example.com:port", "not a URL"),
        ("mcp", "http://example.com/a\r\nx-evil: 1", "not a URL"),
        ("mcp", "https://ann:hunter2@example.com", "key"),
        ("gemini", "https://example.com?key=hunter2", "key"),
        ("mcp", f"http://127.0.0.1:20001/mcp/{'a' * 24}", "guard's own"),
    ],
)
def test_a_bad_upstream_is_refused_without_being_quoted(tmp_path, kind, upstream, said):
    home = GuardHome(tmp_path)
    with pytest.raises(Refusal, match=said) as refused:
        routes.add_route(home, kind=kind, upstream=upstream)
    assert ("hunter2" in str(refused.value), routes.listed(home)) == (False, {})


def test_a_server_is_named_after_its_host_unless_it_is_given_a_name(tmp_path):
    added = routes.add_route(GuardHome(tmp_path), kind="mcp", upstream="https://a.example/mcp")
    assert added["name"] == "a.example"
