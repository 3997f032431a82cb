from perdure_contracts.manifest import Card
from perdure_gate.cards import Wallet
from perdure_sandbox.hosts import Hosts


def hosts(*listed, forbidden=()):
    negative = [f"network(?agent) @ ?agent : connect : {host}" for host in forbidden]
    card = Card.model_validate({"upperBound": {"negative": negative}})
    return Hosts(listed, Wallet("app", [card]))


def test_a_host_is_matched_as_a_card_would_match_it():
    listed = hosts("*.example.com:443", "db.internal", "[::1]:80")
    assert listed.allows("API.example.com.", 443)
    assert listed.allows("db.internal", 5432)
    assert listed.allows("0:0:0:0:0:0:0:1", 80)
    assert not listed.allows("api.example.com", 80)
    assert not listed.allows("example.com", 443)
    assert not listed.allows("not a host", 443)


def test_a_name_may_be_looked_up_if_any_of_its_ports_may_be_reached():
    listed = hosts(
        "*.example.com:443", "db.internal", forbidden=["x.example.com", "db.internal:22"]
    )
    names = ("a.example.com", "db.internal", "x.example.com", "example.org")
    assert [listed.allows(name) for name in names] == [True, True, False, False]


def test_the_kernel_gets_the_ports_of_the_entries_that_the_upper_bound_leaves():
    assert hosts("a.test:443", "b.test:80", "c.test", forbidden=["c.test"]).ports == {80, 443}
    assert hosts("a.test:443", "c.test").ports is None
    assert not hosts("c.test", forbidden=["*"])
