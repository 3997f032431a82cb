from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_contracts.calls import Call, Machine, Returned, Session, Tool, User
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_gate.events import redacted_body
from perdure_gate.redaction import Redactor
from perdure_guard.bodies import Bodies
from tests.support.clients import TOKEN

REDACTORS = Redactor("a" * 64), Redactor("a" * 64, {"badge": r"EMP-\d+"})
TEXTS = st.sampled_from(["", "a", "b", TOKEN, "EMP-17", "word " * 300])

IN_A_CALL = {
    "source": st.sampled_from(["hook", "mcp"]),
    "client": TEXTS,
    "cwd": TEXTS,
    "session": st.builds(Session, id=TEXTS, labels=st.tuples(TEXTS) | st.just(())),
    "machine": st.builds(Machine, name=TEXTS),
    "user": st.builds(User, name=TEXTS, home=TEXTS),
    "tool": st.builds(Tool, name=TEXTS, kind=st.sampled_from(["mcp", "read"]), server=TEXTS),
    "args": st.dictionaries(TEXTS, TEXTS | st.integers(), max_size=2),
    "result": st.builds(Returned, text=TEXTS, findings=st.sampled_from([(), ("email",)])),
}
IN_AN_EVENT = {
    "kind": st.sampled_from(["call", "result"]),
    "outcome": st.sampled_from(["ok", "error"]),
    "action": st.just("held"),
    "verdict": st.builds(Verdict, revision=st.integers(0, 2)) | st.just(Verdict(action="flag")),
}
CHANGES = st.one_of(*(st.tuples(st.just(k), v) for k, v in (IN_A_CALL | IN_AN_EVENT).items()))


def test_every_field_of_a_call_is_tried():
    assert IN_A_CALL.keys() == Call.model_fields.keys()


@settings(max_examples=300, deadline=None)
@given(st.lists(st.tuples(CHANGES, st.sampled_from(REDACTORS)), max_size=4))
def test_a_frame_changes_no_body(steps):
    bodies, usual = Bodies(), Call(tool=Tool(name="ls"), args={"path": "EMP-1"}, cwd="EMP-2")
    bodies.of(Event.of_call("call", usual, call_id="first", verdict=Verdict()), REDACTORS[0])
    for (name, value), redactor in steps:
        call = usual.model_copy(update={name: value} if name in IN_A_CALL else {})
        fields = {"kind": "call", "verdict": Verdict()} | (
            {} if name in IN_A_CALL else {name: value}
        )
        event = Event.of_call(call=call, call_id=f"of-{name}", **fields)
        assert bodies.of(event, redactor) == redacted_body(event.body(), redactor)
