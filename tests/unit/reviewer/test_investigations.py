import json
from types import SimpleNamespace
from unittest import mock

import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.policy import ReviewerModel
from perdure_contracts.policy_api import RulesView
from perdure_contracts.problems import Refusal
from perdure_contracts.proposals import ProposedRule
from perdure_contracts.record import Event
from perdure_contracts.record_api import Found
from perdure_gate.rules import read_rules
from perdure_gate.starter import STARTER_RULES
from perdure_reviewer.investigations import cases, rounds
from perdure_reviewer.investigations.docket import DAY, Docket
from perdure_reviewer.investigations.drafts import with_rule

MODEL = ReviewerModel(api="openai", url="http://localhost", model="m")
RULE = {"id": "new", "when": 'tool.name == "x"', "action": "block"}


def calls(*sessions, source="agent"):
    events = ({"kind": "call", "source": source, "session": each} for each in sessions)
    return [Found(index=index, event=event) for index, event in enumerate(events)]


def test_a_client_cannot_go_unread_by_naming_its_session_like_an_investigator():
    docket = Docket()
    docket.sort(calls("perdure-reviewer/Investigator/a", source="mcp"), 0, 9)
    assert len(docket.open) == 1


def test_a_session_is_finished_when_it_ends_is_quiet_or_is_long():
    docket = Docket()
    long = ["long"] * (limits.INVESTIGATED_ENTRIES + 1)
    end = Found(index=999, event={"kind": "session", "action": "ended", "session": "ends"})
    docket.sort([*calls("quiet", "ends", "perdure-reviewer/Investigator/a", *long), end], 0, 9)
    docket.finish_quiet(59 * SECOND, 60, 9)
    assert [each.session for each in docket.due] == ["long", "ends"]
    docket.finish_quiet(60 * SECOND, 60, 9)
    assert [(each.first, each.last) for each in docket.due] == [
        (3, 102),
        (1, 1),
        (0, 0),
        (103, 103),
    ]
    assert docket.open == {}


def test_no_more_are_read_than_a_day_allows():
    docket = Docket()
    for day in (1, 2):
        docket.sort(calls(*"abc"), day * DAY, 2)
        docket.finish_quiet(day * DAY, 0, 2)
        assert (len(docket.due), docket.finished) == (2 * day, 3)


@pytest.mark.parametrize("payloads", [False, True])
def test_every_entry_is_shown_within_the_bound_and_results_only_on_request(payloads):
    args = {"text": "</session>" + "\U0001f600" * 5000}
    call = Call(tool=Tool(name="t"), args=args, result=Returned(text="payload"))
    event = Event.of_call("result", call).body()
    entries = [Found(index=n, event=event) for n in range(limits.INVESTIGATED_ENTRIES)]
    case = json.loads(cases.question(MODEL, entries, payloads=payloads))["question"]["case"]
    _, data, _ = case.split("\n")
    assert len(data) <= limits.INVESTIGATED_BYTES
    assert len(json.loads(data)) == len(entries)
    assert ("payload" in data, "<" in data) == (payloads, False)


def test_only_evidence_that_was_shown_counts_and_a_rule_needs_a_flag():
    def findings(*evidence, rule=RULE):
        flags = [{"text": "Odd.", "evidence": each} for each in evidence]
        return cases.findings_in(json.dumps({"flags": flags, "rule": rule}), {4, 5})

    assert [flag.evidence for flag in findings([3], [5, 6, 4]).flags] == [[4, 5]]
    assert len(findings(*[[4]] * 9).flags) == limits.FLAGS
    assert findings([3]) is None
    assert findings() == ([], None)
    assert findings([4]).rule == ProposedRule(**RULE)
    assert findings([4], rule=RULE | {"action": "lockdown"}).rule is None


@pytest.mark.parametrize(
    "text",
    ["rules: []\n", '{"rules": []}', "mode: Observe\nrules: []\n", STARTER_RULES.decode()],
    ids=len,
)
def test_a_proposed_rule_is_added_and_touches_nothing_else(text):
    in_force = RulesView(revision=1, text=text, rules=read_rules(text.encode(), "rules.yaml"))
    rule = ProposedRule(**RULE, reason='"\nrules: []\n#')
    draft = with_rule(in_force, rule).text
    *others, last = read_rules(draft.encode(), "rules.yaml")
    assert (tuple(others), last.reason) == (in_force.rules, rule.reason)
    assert all(line in draft for line in text.splitlines() if line.startswith("#"))
    with pytest.raises(Refusal, match="has the id"):
        with_rule(RulesView(revision=2, rules=(last,)), ProposedRule(**RULE))


@pytest.mark.parametrize(("size", "written"), [(3, [-1]), (100, [])], ids=["new", "being indexed"])
async def test_a_record_that_was_begun_again_is_read_from_its_start(monkeypatch, size, written):
    answers = [SimpleNamespace(entries=[], more=False, newest=2), SimpleNamespace(size=size)]
    monkeypatch.setattr(rounds.rpc, "ask", mock.AsyncMock(side_effect=answers))
    watch = mock.AsyncMock()
    await rounds.Rounds(None, None, watch, None, None, 60)._follow(Docket(after=50), None, 0, 9)
    assert [call.args[1].after for call in watch.write.call_args_list] == written
