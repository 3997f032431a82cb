import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_contracts.manifest import Card
from perdure_contracts.problems import Refusal
from perdure_gate.cards import Reach, Request, Wallet


def card(allow=(), deny=(), within=(), never=()):
    return Card.model_validate(
        {
            "lowerBound": {"positive": allow, "negative": deny},
            "upperBound": {"positive": within, "negative": never},
        }
    )


def wallet(**lists):
    return Wallet("app", [card(**lists)])


def files(path, verb="*"):
    return f"filesystem(?agent) @ ?agent : {verb} : {path}"


def hosts(host):
    return f"network(?agent) @ ?agent : connect : {host}"


def write(path):
    return Request("filesystem", "write", path)


def connect(endpoint):
    return Request("network", "connect", endpoint)


@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("/", "/", True),
        ("/**", "/", True),
        ("/a/**", "/a", True),
        ("/a/**", "/a/b/c", True),
        ("/a/**", "/ab", False),
        ("/a/**", "/A/b", False),
        ("/a/*", "/a", False),
        ("/a/*", "/a/.hidden", True),
        ("/a/*", "/a/b/c", False),
        ("/**/.env", "/a/b/.env", True),
        ("/a/b", "/a/*", False),
        ("/a/b", "//a/./c/..//b/", True),
        ("/a/**", "/a/../b", False),
        ("/a/**", "/../../a/b", True),
        ("/**", "a/b", False),
        ("/**", "/a\0/b", False),
    ],
)
def test_a_path_pattern_covers_whole_segments_of_the_normalised_path(pattern, path, covered):
    assert wallet(allow=[files(pattern)]).allows(write(path)) is covered


@pytest.mark.parametrize(
    ("pattern", "endpoint", "covered"),
    [
        ("example.com", "example.com:8080", True),
        ("example.com", "example.com", True),
        ("example.com:443", "example.com:443", True),
        ("example.com:443", "example.com:0443", True),
        ("example.com:443", "example.com:80", False),
        ("example.com:443", "example.com", False),
        ("Example.COM.", "eXample.com:1", True),
        ("example.com", "example.com.:1", True),
        ("example.com", "www.example.com:1", False),
        ("*.example.com", "a.b.example.com:1", True),
        ("*.example.com", "example.com:1", False),
        ("*.example.com", "badexample.com:1", False),
        ("*.example.com", "a.example.com.other.test:1", False),
        ("BÜCHER.example", "xn--bcher-kva.example:1", True),
        ("*.xn--bcher-kva.example", "www.bücher。example:1", True),
        ("[2001:db8::1]:443", "[2001:DB8:0:0:0:0:0:1]:443", True),
        ("[2001:db8::1]:443", "2001:db8::1:443", True),
        ("::1", "[::1%lo]:80", True),
        ("[::1]", "[::2]:80", False),
        ("127.0.0.1", "127.1:80", True),
        ("127.0.0.1", "0x7f.0.0.1:80", True),
        ("127.0.0.1", "2130706433:80", True),
        ("127.0.0.1", "[::ffff:7f00:1]:80", True),
        ("*:443", "[::1]:443", True),
        ("*", "example.com:1", True),
        ("*", "me@example.com:1", False),
        ("*", "example.com:99999", False),
        ("*", "", False),
    ],
)
def test_every_spelling_of_a_host_is_judged_alike(pattern, endpoint, covered):
    assert wallet(allow=[hosts(pattern)]).allows(connect(endpoint)) is covered


@pytest.mark.parametrize(
    ("kind", "owner", "rest", "asked", "covered"),
    [
        ("tool", "?component/knife", "invoke : *", ("invoke", "*", "knife"), True),
        ("tool", "?component/knife", "invoke : *", ("invoke", "*", "saw"), False),
        ("tool", "?component/*", "* : *", ("invoke", "*", "saw"), True),
        ("agent", "?component/Bank", "invoke : pay", ("invoke", "pay", "app/Bank"), True),
        ("agent", "?component/Bank", "invoke : pay", ("invoke", "rob", "app/Bank"), False),
        ("agent", "?component/*", "invoke : *", ("invoke", "pay", "other/Bank"), False),
        ("agent", "other/Bank", "invoke : *", ("invoke", "pay", "other/Bank"), True),
        ("agent", "other/Bank", "invoke : *", ("invoke", "pay", "app/Bank"), False),
        ("env", "?agent", "read : MODE", ("read", "MODE"), True),
        ("env", "?agent", "read : MODE", ("read", "mode"), False),
        ("secret", "?component", "hold : api-key", ("hold", "api-key"), True),
        ("secret", "?agent", "hold : *", ("reveal", "api-key"), False),
        ("secret", "?agent", "* : *", ("steal", "api-key"), False),
    ],
)
def test_a_name_covers_only_itself_in_its_own_app(kind, owner, rest, asked, covered):
    held = wallet(allow=[f"{kind}({owner}) @ ?agent : {rest}"])
    assert held.allows(Request(kind, *asked)) is covered


def test_a_grant_of_one_class_covers_nothing_in_another():
    held = wallet(allow=["env(?agent) @ ?agent : * : *"])
    assert not held.allows(Request("filesystem", "read", "/A"))


def test_a_lower_negative_binds_only_its_own_card_and_an_upper_one_binds_all():
    giver = card(allow=[files("/a/**")])
    assert Wallet("app", [card(deny=[files("/a/b")]), giver]).allows(write("/a/b"))
    assert not Wallet("app", [card(never=[files("/a/b")]), giver]).allows(write("/a/b"))


def test_an_upper_positive_caps_every_class_and_grants_nothing():
    held = wallet(allow=[hosts("*")], within=[files("/a/**")])
    assert not held.allows(connect("example.com:443"))
    assert not held.allows(write("/a/b"))
    assert held.upper_bound_allows(write("/a/b"))


def test_a_card_with_a_bad_grant_is_refused_whole():
    with pytest.raises(Refusal, match=r"/a/\*\.txt.*partial wildcard"):
        wallet(allow=[files("/**")], never=[files("/a/*.txt")])


def test_many_double_stars_do_not_make_matching_blow_up():
    held = wallet(allow=[files("/**/a" * 60 + "/b")])
    assert not held.allows(write("/a" * 2000))
    assert held.allows(write("/a" * 2000 + "/b"))


def test_patterns_too_intricate_to_survey_reach_some():
    held = wallet(allow=[files("/**"), files("/**/a" + "/*" * 40)], never=[files("/*" * 50)])
    assert held.reach("write", "/") is Reach.SOME


def test_reach_is_exact_beside_thousands_of_listed_files():
    held = wallet(allow=[files("/data/**"), *(files(f"/data/{n}") for n in range(5000))])
    assert held.reach("write", "/data") is Reach.ALL


@pytest.mark.parametrize(
    ("verb", "folder", "reach"),
    [
        ("read", "/", Reach.ALL),
        ("write", "/", Reach.SOME),
        ("write", "/workspace", Reach.SOME),
        ("write", "/workspace/out", Reach.ALL),
        ("write", "/workspace/*", Reach.ALL),
        ("write", "/workspace/.git", Reach.NONE),
        ("delete", "/workspace", Reach.ALL),
        ("write", "/protected", Reach.NONE),
        ("write", "workspace", Reach.NONE),
    ],
)
def test_reach_tells_how_much_of_a_folder_is_allowed(verb, folder, reach):
    held = wallet(
        allow=[files("/**", "read"), files("/workspace/**")],
        never=[files("/workspace/.git/**", "write")],
    )
    assert held.reach(verb, folder) is reach


def test_roots_and_named_paths_stop_at_the_first_wildcard():
    held = wallet(
        allow=[files("/workspace/**"), files("/data/*/in"), files("/out/report.txt"), hosts("*")],
        deny=[files("/workspace/.git/**")],
        within=[files("/cap/**")],
        never=[files("/**/.env")],
    )
    assert held.roots() == ["/data", "/out", "/workspace"]
    assert held.named_paths() == [
        "/",
        "/cap",
        "/data",
        "/out/report.txt",
        "/workspace",
        "/workspace/.git",
    ]


@pytest.mark.parametrize(
    ("lists", "entry", "excluded"),
    [
        ({}, "example.com", False),
        ({"never": [hosts("*.example.com")]}, "a.example.com:443", True),
        ({"never": [hosts("*.example.com")]}, "*.a.example.com", True),
        ({"never": [hosts("a.example.com")]}, "*.example.com", False),
        ({"within": [hosts("example.com:443")]}, "example.com", False),
        ({"within": [hosts("example.com:443")]}, "example.com:80", True),
        ({"within": [files("/**")]}, "example.com", True),
    ],
)
def test_an_upper_bound_excludes_hosts_only_when_it_leaves_nothing(lists, entry, excluded):
    assert wallet(**lists).upper_bound_excludes(entry) is excluded


# The decision as docs/cards.md words it, with no thought for speed.

VERBS = ["read", "write"]
grants = st.tuples(
    st.sampled_from([*VERBS, "*"]), st.lists(st.sampled_from(["a", "b", "*", "**"]), max_size=3)
)
few = st.lists(grants, max_size=2)
hands = st.lists(st.tuples(st.lists(grants, min_size=1, max_size=4), few, few, few), max_size=3)


def fits(pattern, names):
    if not pattern:
        return not names
    if pattern[0] == "**":
        return any(fits(pattern[1:], names[skip:]) for skip in range(len(names) + 1))
    return bool(names) and pattern[0] in ("*", names[0]) and fits(pattern[1:], names[1:])


def reference(hand, verb, names):
    def covers(some):
        return any(its_verb in ("*", verb) and fits(pattern, names) for its_verb, pattern in some)

    granted = any(covers(allow) and not covers(deny) for allow, deny, _, _ in hand)
    bounded = all(not covers(never) and (not cap or covers(cap)) for _, _, cap, never in hand)
    return granted, bounded


def compiled(hand):
    def texts(some):
        return [files("/" + "/".join(pattern), verb) for verb, pattern in some]

    return Wallet("app", [card(*map(texts, lists)) for lists in hand])


def paths_under(folder, depth):
    for length in range(depth + 1):
        for rest in itertools.product("abc", repeat=length):
            yield (*folder, *rest)


@settings(deadline=None, database=None, max_examples=100)
@given(hands, st.sampled_from(VERBS))
def test_allows_agrees_with_a_naive_reading_of_the_decision(hand, verb):
    held = compiled(hand)
    for names in paths_under((), depth=4):
        request = Request("filesystem", verb, "/" + "/".join(names))
        granted, bounded = reference(hand, verb, names)
        assert held.allows(request) is (granted and bounded)
        assert held.upper_bound_allows(request) is bounded


@settings(deadline=None, database=None, max_examples=100)
@given(hands, st.sampled_from(VERBS), st.lists(st.sampled_from("abc"), max_size=2))
def test_reach_says_all_or_none_only_when_that_is_true_of_every_path(hand, verb, folder):
    held = compiled(hand)
    answers = {
        held.allows(Request("filesystem", verb, "/" + "/".join(names)))
        for names in paths_under(folder, depth=4)
    }
    possible = {Reach.ALL: {True}, Reach.NONE: {False}, Reach.SOME: {True, False}}
    assert answers <= possible[held.reach(verb, "/" + "/".join(folder))]


def ends_in_its_only_double_star(hand):
    """Such patterns tell paths apart by their first few names, which a test can all try."""
    return [
        [[(verb, p[: p.index("**") + 1] if "**" in p else p) for verb, p in some] for some in lists]
        for lists in hand
    ]


@settings(deadline=None, database=None, max_examples=100)
@given(hands.map(ends_in_its_only_double_star), st.lists(st.sampled_from("abc"), max_size=2))
def test_reach_says_some_only_when_paths_really_differ(hand, folder):
    held = compiled(hand)
    answers = {held.allows(write("/" + "/".join(names))) for names in paths_under(folder, depth=4)}
    assert (held.reach("write", "/" + "/".join(folder)) is Reach.SOME) is (len(answers) == 2)
