import pytest

from perdure_contracts.entries import End, Sleep, Start
from perdure_contracts.oplog_api import AgentSummary
from perdure_contracts.payloads import Blob
from perdure_contracts.tokens import Caller
from perdure_contracts.views import AgentView
from perdure_gateway.views import agent_view, entry_view

EPOCH = "1970-01-01T00:00:00.000000Z"


def shown(entry):
    return entry_view(entry).model_dump(mode="json")


def test_values_are_shown_as_json_and_a_null_result_is_kept():
    assert shown(Start(tool="saw", args='{"a":[1,null]}'))["args"] == {"a": [1, None]}
    assert shown(End(index=2, start=1, outcome="ok", result="null")) == {
        "index": 2,
        "at": EPOCH,
        "kind": "end",
        "start": 1,
        "outcome": "ok",
        "result": None,
    }


def test_every_instant_is_shown_as_a_time():
    assert shown(Sleep(until=0))["until"] == EPOCH


def test_a_blob_cannot_be_mistaken_for_a_value_of_the_same_shape():
    entry = shown(Start(tool="saw", args=Blob(sha256="ab", size=7)))
    assert "args" not in entry
    assert entry["args_blob"] == {"sha256": "ab", "size": 7, "href": "/v1/blobs/ab/7"}


def test_a_value_that_is_not_json_is_shown_as_text_and_forges_no_field():
    entry = shown(Start(tool="saw", args='1, "tool": "spoon"'))
    assert (entry["tool"], entry["args_text"]) == ("saw", '1, "tool": "spoon"')


@pytest.mark.parametrize(
    ("role", "reason"), [("viewer", None), ("approver", None), ("operator", "saw(secret)")]
)
def test_why_an_agent_stopped_is_shown_only_to_those_who_may_read_its_log(role, reason):
    numbers = ("created_at", "updated_at", "entries", "invocations", "unfinished")
    summary = AgentSummary(
        agent="a/B/c",
        status="diverged",
        reason="saw(secret)",
        revision="r",
        executor="e",
        **dict.fromkeys(numbers, 0),
    )
    assert agent_view(AgentView, summary, Caller(name="x", role=role)).reason == reason
