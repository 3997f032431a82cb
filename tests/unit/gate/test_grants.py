import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.grants import parse_grant

FILES = "filesystem(?agent) @ ?agent : read : "
HOSTS = "network(?agent) @ ?agent : connect : "


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "class(owner) @ recipient : verb : resource"),
        ("filesystem @ ?agent : read : /a", "class(owner) @ recipient"),
        ("filesystem(?agent) @ ?agent : /a", "class(owner) @ recipient"),
        (f"{FILES}/a\n{FILES}/b", "one line"),
        ("filesytem(?agent) @ ?agent : read : /a", 'Did you mean "filesystem"?'),
        ("Tool(?component/a) @ ?agent : invoke : *", 'Did you mean "tool"?'),
        ("filesystem(?agent) @ ?agent : wirte : /a", 'Did you mean "write"?'),
        ("filesystem(?agent) @ ?agent : read,write : /a", "one verb"),
        ("env(?agent) @ ?agent : write : A", "Choose from: read."),
        ("filesystem(?agent) @ agent : read : /a", 'Write "?agent"'),
        ("filesystem(?component) @ ?agent : read : /a", 'write "?agent"'),
        ("network(example.com) @ ?agent : connect : *", 'Write "?agent"'),
        (FILES, "resource is missing"),
        (FILES + "workspace/**", "not an absolute path"),
        (FILES + "~/.ssh", "not an absolute path"),
        (FILES + "**", '"/**"'),
        (FILES + "/a/../b/**", 'Write "/b/**"'),
        (FILES + "/a//b", 'Write "/a/b"'),
        (FILES + "//a", 'Write "/a"'),
        (FILES + "/a/./b", 'Write "/a/b"'),
        (FILES + "/protected/", 'Write "/protected/**"'),
        (FILES + "/protected/**/", 'Write "/protected/**"'),
        (FILES + "/a/*.txt", "partial wildcard"),
        (FILES + "/a/***", "partial wildcard"),
        (FILES + "/a/b?", "partial wildcard"),
        (FILES + "/{a,b}/**", "partial wildcard"),
        (FILES + "/a, /b", "one path at a time"),
        (FILES + "/" + "é" * 128, "255 bytes"),
        (HOSTS + "https://me:hush@example.com:8443/v1", 'Write "example.com:8443"'),
        (HOSTS + "example.com/v1", "has a path"),
        (HOSTS + "10.0.0.0/8", "range of addresses"),
        (HOSTS + "example.com:0", "1 to 65535"),
        (HOSTS + "example.com:65536", "1 to 65535"),
        (HOSTS + "example.com:https", "1 to 65535"),
        (HOSTS + "example.com:", "1 to 65535"),
        (HOSTS + "api*.example.com", "whole first label"),
        (HOSTS + "a.*.example.com", "whole first label"),
        (HOSTS + "**.example.com", "whole first label"),
        (HOSTS + ".example.com", "whole first label"),
        (HOSTS + "10.0.0.*", "whole first label"),
        (HOSTS + "a..com", "not a host"),
        (HOSTS + "a.com, b.com", "not a host"),
        (HOSTS + "[::g]", "not a host"),
        (HOSTS + "10.0.0", "in full"),
        (HOSTS + "010.0.0.1", "in full"),
        (HOSTS + "999.0.0.1", "in full"),
        (HOSTS + "*.0.0.1", "in full"),
        (HOSTS + "::1:443", 'Write "[::1]:443"'),
        (HOSTS + "faß.example", "xn--"),
        ("env(?agent) @ ?agent : read : AWS_*", "in full"),
        ("env(?agent) @ ?agent : read : $HOME", "variable's name"),
        ("secret(?agent) @ ?agent : hold : a b", "secret's name"),
        ("tool(knife) @ ?agent : invoke : *", 'Write "?component/knife"'),
        ("tool(?agent) @ ?agent : invoke : knife", 'Write "?component/*"'),
        ("tool(?component/kn*) @ ?agent : invoke : *", "in full"),
        ("tool(?component/*) @ ?agent : invoke : knife", "The owner names the tool"),
        ("agent(Bank) @ ?agent : invoke : pay", '"?component/<Type>"'),
        ("agent(Bank/b1) @ ?agent : invoke : pay", '"?component/<Type>"'),
        ("agent(?component/bank) @ ?agent : invoke : pay", "with a capital"),
        ("agent(app/Bank/b1) @ ?agent : invoke : pay", "an agent type"),
        ("agent(app/Bank) @ ?agent : invoke : _pay", "public method"),
        ("agent(app/Bank) @ ?agent : invoke : pay()", "public method"),
    ],
)
def test_a_grant_that_could_never_match_is_refused_with_advice(text, advice):
    with pytest.raises(Refusal) as refused:
        parse_grant(text, "app")
    assert refused.value.code is Code.INVALID
    assert advice in refused.value.detail


def test_spaces_between_the_parts_do_not_matter():
    tight = parse_grant("filesystem(?agent)@?agent:read:/a/**", "app")
    loose = parse_grant("  filesystem ( ?agent )  @  ?agent  :  read  :  /a/** \n", "app")
    assert tight.pattern == loose.pattern


def test_a_path_may_hold_the_grammars_own_punctuation():
    assert parse_grant(FILES + "/a : b/(c) @ [d]/日本", "app").target == (
        "a : b",
        "(c) @ [d]",
        "日本",
    )


@settings(deadline=None, database=None)
@given(st.sampled_from(["", FILES, HOSTS]), st.text("*/.:[]%0x1aß。\ud800 ") | st.text())
def test_any_text_is_either_a_grant_or_refused_in_words_that_can_be_sent(start, rest):
    try:
        said = parse_grant(start + rest, "app").text
    except Refusal as refusal:
        said = refusal.detail
    assert said.encode()
