import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_contracts.manifest import Card, Manifest
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards import Request, Wallet, check_card, derive, initial_cards

SAW = Request("tool", "invoke", "*", "saw")


def card(allow=(), deny=(), within=(), never=()):
    return Card.model_validate(
        {
            "lowerBound": {"positive": allow, "negative": deny},
            "upperBound": {"positive": within, "negative": never},
        }
    )


def holding(*cards):
    return Wallet("app", cards)


def files(path, verb="write"):
    return f"filesystem(?agent) @ ?agent : {verb} : {path}"


def hosts(host):
    return f"network(?agent) @ ?agent : connect : {host}"


def tool(name):
    return f"tool(?component/{name}) @ ?agent : invoke : *"


def agent(owner, method):
    return f"agent({owner}) @ ?agent : invoke : {method}"


def write(path):
    return Request("filesystem", "write", path)


def refusal_of(function, *args):
    with pytest.raises(Refusal) as caught:
        function(*args)
    return caught.value


def test_a_derived_card_has_the_grants_and_the_negatives_that_bind_them():
    wallet = holding(
        card(allow=[tool("*")], deny=[tool("saw")]),
        card(allow=[files("/data/**")], deny=[files("/**/.env")]),
        card(never=[files("/data/out/log")]),
    )
    derived, parents = derive(wallet, [files("/data/out/**")] * 2)
    negatives = [files("/**/.env"), files("/data/out/log")]
    assert (derived, parents) == (card(allow=[files("/data/out/**")], deny=negatives), {1})
    assert derive(wallet, [tool("knife"), files("/data/a")])[1] == {0, 1}


def test_it_takes_nothing_from_the_recipients_own_cards():
    giver = holding(card(allow=[files("/**")], within=[files("/a/**")], never=[files("/a/b")]))
    derived, _ = derive(giver, [files("/a/**")])
    recipient = holding(card(allow=[files("/a/b"), tool("saw")]), derived)
    assert all(map(recipient.allows, [write("/a/b"), write("/a/c"), SAW]))


def test_it_draws_on_the_card_that_takes_nothing_back():
    wallet = holding(card(allow=[files("/**")], deny=[files("/a/**")]), card(allow=[files("/a/*")]))
    derived, parents = derive(wallet, [files("/a/b")])
    assert parents == {1}
    assert holding(derived).allows(write("/a/b"))


@pytest.mark.parametrize(
    ("held", "wanted"),
    [
        ([files("/a"), files("/a/*/**")], files("/a/**")),
        ([files("/a", v) for v in ("read", "write", "list", "stat", "delete")], files("/a", "*")),
        ([hosts("*.example.com")], hosts("*.API.example.com:443")),
        ([agent("?component/*", "*")], agent("app/Bank", "pay")),
        ([tool("saw")], "tool(?component/saw) @ ?agent : * : *"),
    ],
)
def test_a_grant_is_compared_by_what_it_covers_not_by_how_it_is_written(held, wanted):
    assert derive(holding(card(allow=held)), [wanted]) == (card(allow=[wanted]), {0})


@pytest.mark.parametrize(
    ("held", "wanted", "example"),
    [
        (files("/data/*"), files("/data/**"), 'write "/data"'),
        (files("/data/other"), files("/data/*"), 'write "/data/other1"'),
        (files("/a", "read"), files("/a", "*"), 'write "/a"'),
        (hosts("example.com:443"), hosts("example.com"), 'connect to "example.com"'),
        (hosts("a.example.com"), hosts("*.example.com:80"), 'connect to "other.example.com:80"'),
        (hosts("example.com"), hosts("*"), 'connect to "other"'),
        (tool("saw"), hosts("[2001:db8::1]:80"), 'connect to "[2001:db8::1]:80"'),
        (tool("saw"), tool("*"), 'call the tool "other"'),
        (tool("saw"), "env(?agent) @ ?agent : read : MODE", 'read the variable "MODE"'),
        (tool("saw"), "secret(?agent) @ ?agent : * : key", 'hold the secret "key"'),
        (agent("app/Bank", "pay"), agent("app/Bank", "*"), 'call "other" on "app/Bank"'),
    ],
)
def test_a_wider_grant_is_refused_with_an_example(held, wanted, example):
    refusal = refusal_of(derive, holding(card(allow=[held])), [held, wanted])
    assert refusal.code is Code.FORBIDDEN
    assert f'"{wanted}" cannot be passed on: the holder itself may not {example}.' in refusal.detail


def test_the_upper_bound_of_any_card_caps_what_is_passed_on():
    wallet = holding(card(allow=[files("/**")]), card(within=[files("/a/*")]))
    assert 'does not let it write "/a"' in refusal_of(derive, wallet, [files("/a/**")]).detail


def test_a_grant_that_needs_two_cards_must_be_split():
    wallet = holding(card(allow=[files("/a")]), card(allow=[files("/a/*/**")]))
    assert "no one of the holder's cards" in refusal_of(derive, wallet, [files("/a/**")]).detail
    assert derive(wallet, [files("/a"), files("/a/*/**")])[1] == {0, 1}


def test_cards_too_intricate_to_compare_pass_nothing_on():
    wallet = holding(card(allow=[files("/**")], deny=[files("/**/a" + "/*" * 30)]))
    refusal = refusal_of(derive, wallet, [files("/**")])
    assert (refusal.code, "too intricate" in refusal.detail) == (Code.FORBIDDEN, True)


@pytest.mark.parametrize("text", ["", "tool(saw)", files("/*.txt"), files("/etc/**"), "a\nb"])
@pytest.mark.parametrize("place", ["allow", "deny", "within", "never"])
def test_a_grant_that_could_never_match_is_invalid(text, place):
    check_card(card(**{place: [files("/"), agent("other/Bank", "*")]}))
    for refusal in (
        refusal_of(check_card, card(**{place: [text]})),
        refusal_of(derive, holding(card(allow=[files("/**")])), [text]),
    ):
        assert (refusal.code, "can never match" in refusal.detail) == (Code.INVALID, True)


def test_a_card_of_no_grants_is_invalid():
    assert refusal_of(derive, holding(), []).code is Code.INVALID


grants = st.builds(
    files,
    st.lists(st.sampled_from(["a", "b", "*", "**"]), max_size=3).map(lambda p: "/" + "/".join(p)),
    st.sampled_from(["read", "write", "*"]),
)
wide = st.lists(grants | st.just(files("/**", "*")), min_size=1, max_size=3)
few = st.lists(grants, max_size=2)
hands = st.lists(st.builds(card, wide, few, st.just([]) | wide, few), min_size=1, max_size=3)
REQUESTS = [
    Request("filesystem", verb, "/" + "/".join(names))
    for verb in ("read", "write", "stat")
    for length in range(5)
    for names in itertools.product("abc", repeat=length)
]


@settings(deadline=None, database=None, max_examples=300)
@given(hands, st.lists(grants, min_size=1, max_size=2))
def test_a_derived_card_allows_nothing_that_its_giver_is_denied(hand, wanted):
    giver = holding(*hand)
    try:
        derived, parents = derive(giver, wanted)
    except Refusal as refusal:
        if example := re.search(r'(?:may not|let it) (\w+) "(.*)"\.', refusal.detail):
            request = Request("filesystem", *example.groups())
            assert holding(card(allow=wanted)).allows(request)
            assert not giver.allows(request)
        return
    recipient, drawn_on = holding(derived), holding(*(hand[index] for index in parents))
    for request in filter(recipient.allows, REQUESTS):
        assert giver.allows(request)
        assert drawn_on.allows(request)


def born(**section):
    manifest = Manifest.model_validate({"app": "app", "modules": ["m"], "agents": {"A": section}})
    return initial_cards(manifest, "A")


READ_ONLY = [{"path": "/workspace/a", "source": "a"}]


@pytest.mark.parametrize("section", [{}, {"initialCard": {}}, {"files": READ_ONLY}])
@pytest.mark.parametrize("asked", [SAW, write("/workspace/a")])
def test_a_further_card_leaves_the_advice_on_the_manifest_as_it_was(section, asked):
    initial = born(**section)
    later = Wallet("app", [*initial, card(allow=[tool("knife")])])
    assert later.explain(asked, "A/p1", "A") == holding(*initial).explain(asked, "A/p1", "A")


@pytest.mark.parametrize("section", [{}, {"initialCard": {}}])
def test_a_bound_that_was_granted_later_is_not_taken_for_a_read_only_file(section):
    wallet = holding(*born(**section), card(never=[files("/workspace/**")]))
    assert "a card that it was given forbids" in wallet.explain(write("/workspace/a"), "A/p1", "A")


@pytest.mark.parametrize("left", [[], [card(allow=[tool("knife")])]])
def test_once_the_initial_cards_are_revoked_the_advice_is_to_grant_one(left):
    text = Wallet("app", left, initial=born(tools={"saw": {}})).explain(SAW, "A/p1", "A")
    assert "initial card was revoked" in text
    assert text.endswith(f'`perdure card grant`, with the positive:\n  "{tool("saw")}"')


def test_a_given_cards_negative_is_not_looked_for_in_the_manifest():
    wallet = Wallet("app", [card(allow=[tool("*")], deny=[tool("saw")])], initial=born())
    assert "a card that it was given forbids it" in wallet.explain(SAW, "A/p1", "A")
