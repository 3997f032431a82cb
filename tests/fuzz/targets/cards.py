"""Each line is a grant, after a digit for its card and its list, or else a request after a `?`."""

import contextlib
import json

from perdure_contracts.manifest import Card
from perdure_contracts.problems import Refusal
from perdure_gate.cards import Reach, Request, Wallet, derive
from perdure_gate.cards.grants import parse_grant
from perdure_gate.cards.patterns import Wild

APP = "shop"
WORDS = """
* ** / /../ . .. : :443 [::1] ::ffff:1.2.3.4 %eth0 0x7f.1 *. xn-- 。 ( ) @ | ?agent ?component/
{a,b} filesystem network env secret tool agent read write connect invoke reveal
"""
SEEDS = [
    b"0filesystem(?agent) @ ?agent : * : /workspace/**\n"
    b"1filesystem(?agent) @ ?agent : write : /workspace/*/keys/**\n"
    b"4filesystem(?agent) @ ?agent : read : /workspace/a/*\n"
    b"?filesystem|write|/workspace/a/keys/../keys/b|\n?filesystem|read|/workspace/a/b|\n"
    b"?filesystem|list|/data/c|",
    b"0network(?agent) @ ?agent : connect : *.example.com:443\n"
    b"3network() @ ?agent : * : [2001:db8::1]\n4network() @ ?agent : connect : a.example.com\n"
    b"?network|connect|A.example.com.:443|\n?network|connect|[2001:db8:0::1]:80|\n"
    b"?network|connect|192.0.2.1:80|",
    b"0tool(?component/*) @ ?agent : invoke : *\n2tool(?component/saw) @ ?agent : invoke : *\n"
    b"6agent(other/Till) @ ?agent : invoke : sell\n?tool|invoke|*|saw\n"
    b"?agent|invoke|sell|shop/Till",
    b"0env(?agent) @ ?agent : read : *\n5secret(?agent) @ ?agent : reveal : db/password\n"
    b"?env|read|HOME|\n?secret|hold|db/password|",
]


def check(data):
    lists, requests = [[] for _ in range(8)], []
    for line in filter(None, data.decode(errors="surrogateescape").split("\n")[:12]):
        if line[0] == "?":
            requests.append(Request(*(line[1:] + "|||").split("|")[:4]))
            continue
        with contextlib.suppress(Refusal):
            grant = parse_grant(line[1:], APP)
            assert parse_grant(grant.text, APP) == grant
            lists[ord(line[0]) % 8].append(grant)
    cards = [lists[:4], lists[4:]]
    wallet = Wallet(APP, [_card(*([grant.text for grant in each] for each in c)) for c in cards])
    passed_on = []
    for grant in lists[0] + lists[4] + lists[2]:
        with contextlib.suppress(Refusal):
            passed_on.append(Wallet(APP, [derive(wallet, [grant.text])[0]]))
    for request in requests:
        allowed = wallet.allows(request)
        assert allowed == _allows(cards, request.segments())
        assert allowed or not any(each.allows(request) for each in passed_on)
        if allowed and request.kind == "filesystem":
            assert wallet.reach(request.verb, "/") is not Reach.NONE
        if "To allow it, add" in (why := wallet.explain(request, "Till/a", "Till")):
            suggested = json.loads(why.rpartition("\n")[2])
            assert Wallet(APP, [_card([suggested], [], [], [])]).allows(request)


def _card(granted, withheld, within, forbidden):
    lower = {"positive": granted, "negative": withheld}
    return Card(lowerBound=lower, upperBound={"positive": within, "negative": forbidden})


def _allows(cards, segments):
    """The decision as docs/cards.md states it."""

    def covers(grants):
        return segments is not None and any(_fits(grant.pattern, segments) for grant in grants)

    is_granted = any(covers(granted) and not covers(withheld) for granted, withheld, _, _ in cards)
    return is_granted and all(
        (not within or covers(within)) and not covers(forbidden) for *_, within, forbidden in cards
    )


def _fits(pattern, segments):
    taken = {0}
    for part in pattern:
        if part is Wild.MANY:
            taken = set(range(min(taken), len(segments) + 1)) if taken else taken
        else:
            taken = {n + 1 for n in taken if n < len(segments) and part in (Wild.ONE, segments[n])}
    return len(segments) in taken
