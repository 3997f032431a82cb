import re
from typing import get_args

import pytest

from perdure_cli.entry_lines import describe
from perdure_contracts.entries import Entry, Start, Target
from perdure_contracts.manifest import Card
from perdure_contracts.payloads import Failure
from perdure_contracts.rules import Ruling, Terms, Verdict
from perdure_gateway.views import entry_view

AT = {"index": 7, "at": "2026-01-02T03:04:05.678901Z"}


def test_a_call_reads_as_its_tool_and_arguments():
    entry = AT | {"kind": "start", "tool": "knife", "args": {"target": "é"}}
    expected = '    7  2026-01-02 03:04:05.678  start    knife {"target": "é"}'
    assert describe(entry, full=False) == expected


def test_an_agents_text_cannot_begin_a_line():
    entry = AT | {"kind": "log", "text": "a\n    8  forged"}
    assert "\n" not in describe(entry, full=True)


def test_long_values_and_tracebacks_are_shown_only_in_full():
    error = {"type": "ValueError", "message": "x" * 500, "traceback": "first\nsecond"}
    entry = AT | {"kind": "finish", "invocation": 1, "outcome": "error", "error": error}
    assert describe(entry, full=False).endswith("x...")
    assert describe(entry, full=True).endswith("x" * 500 + "\n        | first\n        | second")


def test_a_kind_from_a_later_release_shows_its_fields():
    assert describe(AT | {"kind": "teleport", "size": 3}, full=False).endswith("teleport size=3")


def sample(model):
    """The model with a plain value in each field that needs one."""
    plain = {str: "x", int: 3, bool: True, Card: Card(), tuple[str, ...]: ("x",)}
    plain |= {
        Verdict: Verdict(action="block", rules=("x",), observed=("y",)),
        Terms: Terms(asks=(), revision=1, until=3, on_timeout="block"),
        Ruling: Ruling(approved=False, how="timeout"),
    }
    fields = {
        name: plain.get(field.annotation, "{}")
        for name, field in model.model_fields.items()
        if field.is_required()
    }
    fitting = {"outcome": "ok", "cause": "crash", "error": Failure.of("E", "m")}
    return model(**fields | {name: fitting[name] for name in fitting.keys() & fields})


@pytest.mark.parametrize("model", get_args(get_args(Entry)[0]), ids=lambda model: model.__name__)
def test_every_kind_of_entry_is_one_line_without_python_in_it(model):
    entry = entry_view(sample(model)).model_dump(mode="json")
    line = describe(entry, full=False)
    assert entry["kind"] in line
    assert not re.search(r"\n|None|True|False|\{'|\['", line)


def test_a_message_to_another_agent_names_it_and_the_time():
    target = Target(agent="shop/Cart/c", method="add", at=1)
    start = Start(via="send", tool="Cart.add", args="{}", target=target)
    line = describe(entry_view(start).model_dump(mode="json"), full=False)
    assert line.endswith("send shop/Cart/c add {}, at 1970-01-01T00:00:00.000001Z")
