"""What the executor writes in frames' margins, and what the record makes of it."""

import pytest

from perdure_contracts.calls import Tool
from perdure_contracts.entries import End, Finish, Invoke, Judged, Start
from perdure_contracts.frames import decode_as, encode_entry, encode_frame
from perdure_contracts.margins import GlossedFrame, Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Failure
from perdure_contracts.record import Event
from perdure_contracts.record_api import Position
from perdure_contracts.rules import Verdict
from perdure_executor.margin import Margin
from perdure_record.sources.agents import Teller
from perdure_record.sources.source import Harvest, Room

START = Start(index=5, tool="bash", args='{"command":"ls"}')
BLOCKED = Judged(index=6, start=5, verdict=Verdict(action="block", revision=2))
END = End(index=7, start=5, outcome="ok", result='"out"')


class Course:
    def __init__(self):
        self.margin, self.batches = Margin(), []
        self.margin.open(START, Tool(name="bash", kind="shell"))

    def frame(self, *entries, new_batch=False):
        if new_batch or not self.batches:
            self.batches.append(Harvest(Position(), Room()))
        body = encode_frame("", [*map(encode_entry, entries)], margin=self.margin.glosses(entries))
        teller = Teller(AgentId("app", "Type", "a"), self.batches[-1])
        teller.open(decode_as(GlossedFrame, body))
        for entry in entries:
            teller.tell(entry, getattr(entry, "args", None) or getattr(entry, "result", None))

    def events(self):
        bodies = [body for batch in self.batches for body in batch.bodies]
        events = [*map(Event.model_validate, bodies)]
        assert [event.body() for event in events] == bodies
        return events

    def told(self):
        events = self.events()
        assert {event.call.tool.kind for event in events} == {"shell"}
        return [(event.kind, event.verdict and event.verdict.action) for event in events]


def test_a_call_that_was_cleared_in_time_is_one_event():
    course = Course()
    for _ in range(2):
        course.margin.judged(5, Judgement(cleared=1, labels=("seen",)))
    course.frame(START)
    course.frame(END, new_batch=True)
    assert course.told() == [("call", "allow"), ("result", None)]
    assert course.events()[0].call.session.labels == ("seen",)


@pytest.mark.parametrize(
    ("new_batch", "expected"),
    [(False, [("call", "block")]), (True, [("call", None), ("verdict", "block")])],
)
def test_a_call_is_never_recorded_as_allowed_before_it_is_judged(new_batch, expected):
    course = Course()
    course.frame(START)
    course.margin.judged(5, Judgement())
    course.frame(BLOCKED, new_batch=new_batch)
    assert course.told() == expected


def test_each_judgement_goes_with_its_own_entry():
    course = Course()
    course.margin.judged(5, Judgement(cleared=1))
    course.margin.judged(5, Judgement(masked=True))
    course.margin.judged(5, Judgement(stage="result", cleared=2))
    course.frame(START, BLOCKED.model_copy(update={"args": '{"command":"rm"}'}), END)
    assert course.told() == [("call", "allow"), ("verdict", "block"), ("result", "allow")]
    asked, passed_on, result = course.events()
    assert (asked.call.args, passed_on.call.args) == ({"command": "ls"}, {"command": "rm"})
    assert (passed_on.action, list(passed_on.redaction.changed)) == ("rewritten", ["/call/args"])
    assert result.call.result.text == "out"


@pytest.mark.parametrize("action", ["allow", "redact", "block"])
@pytest.mark.parametrize("error", [None, Failure(type="KeyError", message="k")])
def test_every_event_is_written_as_the_contract_would_write_it(action, error):
    course, outcome = Course(), "error" if error else "ok"
    verdict = Verdict(action=action, rules=("r",), injection_score=0.5, injection_coverage=0)
    course.margin.judged(5, Judgement(cleared=0))
    course.margin.judged(5, Judgement(stage="result", findings=("email",)))
    course.frame(
        Invoke(index=4, key="k", digest="d", caller="ada", method="run", args="{}"),
        START.model_copy(update={"args": "{}", "via": "http" if error else "tool"}),
        Judged(index=6, start=5, stage="result", verdict=verdict),
        END.model_copy(update={"outcome": outcome, "error": error}),
        Finish(index=8, invocation=4, outcome=outcome, error=error),
    )
    assert [each.kind for each in course.events()] == ["invocation", "call", "result", "invocation"]
