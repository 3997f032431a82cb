"""The result stage."""

import threading

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool
from perdure_contracts.models_api import Score
from perdure_contracts.policy import RuleSet
from perdure_contracts.rules import Rule
from perdure_contracts.web import HttpResponse
from perdure_gate import cleaning
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_gate.screening import screen

CALL, VALUE = Call(tool=Tool(name="read")), {"from": "ann@example.com"}
redactor = Redactor("key")
CLEANED = redactor.value(VALUE).value


def policy_of(when, action):
    policy, rule = Policy(), Rule(id="r", when=when, action=action, stage="result")
    policy.apply(RuleSet(by="ann", at=0, revision=1, text="", rules=(rule,)))
    return policy


@pytest.mark.parametrize(
    ("action", "redact", "fate", "value"),
    [
        ("flag", False, "kept", VALUE),
        ("flag", True, "redacted", CLEANED),
        ("redact", False, "redacted", CLEANED),
        ("ask", True, "withheld", None),
        ("block", False, "withheld", None),
    ],
)
async def test_the_verdicts_of_both_stages_decide_a_results_fate(action, redact, fate, value):
    screened = await screen(policy_of("true", action), CALL, VALUE, redactor, redact=redact)
    assert (screened.fate, screened.value) == (fate, value)


@pytest.mark.parametrize(
    ("when", "findings", "score"),
    [
        ('result.text != ""', (), 0),
        ('"email" in result.findings', ("email",), 0),
        ("result.injection_score > 0.5", (), 0.9),
    ],
)
async def test_only_what_a_rule_reads_is_worked_out(when, findings, score):
    async def scorer(text, seconds):
        return Score(score=0.9, coverage=1)

    policy = policy_of(when, "block")
    policy.settings.injection_score = True
    call, _, fate, _ = await screen(policy, CALL, VALUE, redactor, scorer=scorer)
    assert (call.result.findings, call.result.injection_score, fate) == (
        findings,
        score,
        "withheld",
    )


@pytest.mark.parametrize("is_large", [False, True])
async def test_only_a_large_result_is_searched_off_the_loop(is_large):
    threads = []

    class Watched(Redactor):
        def _redact(self, *args):
            threads.append(threading.current_thread())
            return super()._redact(*args)

    text = "ann@example.com".ljust(limits.SCREENED_AT_ONCE_CHARS + is_large)
    await screen(policy_of("result.findings != []", "redact"), CALL, text, Watched("key"))
    assert [thread is not threading.current_thread() for thread in threads] == [is_large] * 2


def test_a_response_that_cannot_be_read_is_not_passed_as_clean():
    response = HttpResponse.of(200, [("Content-Encoding", "br")], b"\x8b\x07\x80")
    with pytest.raises(cleaning.Uncleanable, match="packed"):
        cleaning.clean_response(response.as_result().result, redactor)


def test_a_result_that_its_placeholders_make_too_large_is_not_passed(monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 20)
    with pytest.raises(cleaning.Uncleanable, match="over 20 bytes"):
        cleaning.clean_value('"ann@example.com"', redactor)
