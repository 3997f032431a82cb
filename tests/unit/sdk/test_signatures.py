import enum
import math
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

import perdure
from perdure._signatures import BadValue, Signature
from perdure_contracts import limits


class Size(enum.Enum):
    BIG = "big"


class Box(BaseModel):
    size: Size


def signature_of(function):
    return Signature(function, function.__name__, is_method=False)


def pack(count: int, /, json: str = "plain", *, model_config: bool = False) -> int: ...


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (bytes, b"\xff\x00"),
        (float, math.inf),
        (int, 2**80),
        (Decimal, Decimal("0.10")),
        (datetime, datetime(2030, 1, 1, tzinfo=UTC)),
        (tuple[int, str], (1, "é")),
        (dict[int, set[str]], {1: {"a"}}),
        (list[Box], [Box(size=Size.BIG)]),
    ],
)
def test_a_value_arrives_as_it_was_sent(annotation, value):
    def echo(value: annotation) -> annotation: ...

    signature = signature_of(echo)
    assert signature.decode(signature.encode((value,), {})) == ([], {"value": value})
    assert signature.decode_result(signature.encode_result(value)) == value


def test_defaults_are_filled_in_for_a_tool_and_left_to_the_deployed_code_for_an_agent():
    signature = signature_of(pack)
    assert signature.encode(("3",), {}) == '{"count":3,"json":"plain","model_config":false}'
    assert signature.encode_given((3,), {}) == '{"count":3}'
    assert signature.decode('{"count":3}') == ([3], {"json": "plain", "model_config": False})


@pytest.mark.parametrize(
    ("args", "kwargs", "said"),
    [
        ((), {}, "count: Field required"),
        ((1, "a", True), {}, "too many positional"),
        ((), {"count": 1, "jsno": ""}, 'Did you mean "json"'),
        (("hunter2",), {}, "valid integer"),
    ],
)
def test_wrong_arguments_are_named_and_their_values_are_not(args, kwargs, said):
    with pytest.raises(BadValue, match=said) as caught:
        signature_of(pack).encode(args, kwargs)
    assert "hunter2" not in str(caught.value)


def test_a_result_must_fit_its_annotation_json_and_the_limit(monkeypatch):
    def anything(): ...

    monkeypatch.setattr(limits, "VALUE_BYTES", 10)
    monkeypatch.setattr(limits, "JSON_VALUES", 3)
    for function, value, said in [
        (pack, "many", "does not fit its annotation"),
        (anything, object(), "cannot be stored as JSON"),
        (anything, "x" * 10, "Keep the data elsewhere"),
        (anything, [1, 2, 3], "values as JSON"),
    ]:
        with pytest.raises(BadValue, match=said):
            signature_of(function).encode_result(value)


def test_a_validator_that_would_run_twice_is_never_applied_twice():
    def double(n: Annotated[int, AfterValidator(lambda n: n * 2)]): ...

    signature = signature_of(double)
    assert signature.decode(signature.accept('{"n": 1}')) == ([], {"n": 2})
    with pytest.raises(BadValue, match="would not arrive as sent"):
        signature.encode((1,), {})


def test_a_tool_that_takes_a_frameworks_context_is_told_what_to_write():
    class RunContext: ...

    def moisture(context: RunContext): ...

    with pytest.raises(perdure.DefinitionError, match="Give the framework a plain function"):
        signature_of(moisture).schemas()
