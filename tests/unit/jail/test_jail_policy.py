import pytest

from perdure_contracts.policy import JailPolicy
from perdure_contracts.problems import Refusal
from perdure_gate.jail_policy import checked_jail_policy, read_jail_policy
from perdure_sandbox.jail.proxy import allows


def test_a_file_becomes_a_policy():
    text = b"version: 1\ndeny_read: [.env, ~/diary]\nhosts: []\nwrap: false\n"
    expected = JailPolicy(deny_read=(".env", "~/diary"), hosts=(), wrap=False)
    assert read_jail_policy(text, "jail.yaml") == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("deny_reed: [a]", "deny_read"),
        ("deny_read: ['*.pem']", "letter for letter"),
        ("deny_write: [$HOME/a]", "letter for letter"),
        ("deny_write: [/]", "everything"),
        ("hosts: ['https://a.example']", "A URL is not a host"),
        ("sandbox_hosts: [bücher.example]", "in ASCII"),
    ],
)
def test_a_policy_that_would_protect_nothing_is_refused(text, said):
    with pytest.raises(Refusal, match=said):
        read_jail_policy(text.encode(), "jail.yaml")


def test_the_api_checks_the_same():
    with pytest.raises(Refusal, match="deny_read"):
        checked_jail_policy(JailPolicy(deny_read=("",)))


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("A.example.", 80, True),
        ("x.a.example", 80, False),
        ("x.y.b.example", 443, True),
        ("x.b.example", 80, False),
        ("b.example", 443, False),
        ("xb.example", 443, False),
        ("::1", 8, True),
    ],
)
def test_the_proxy_allows_only_what_is_listed(host, port, allowed):
    assert allows(["a.example", "*.b.example:443", "[::1]:8"], host, port) is allowed
