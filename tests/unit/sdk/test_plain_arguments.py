"""The executor's short cut for arguments must give just what a worker would."""

import json
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, Field

from perdure._signatures import Signature, accept_plain


def plain(count: int, name: str, /, *, urgent: bool = False): ...


PLAIN = Signature(plain, "plain", is_method=False)
VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(st.integers(), st.text(), st.booleans(), st.booleans())
def test_plain_arguments_are_logged_as_a_worker_would_have_them(count, name, urgent, escaped):
    text = json.dumps({"urgent": urgent, "name": name, "count": count}, ensure_ascii=escaped)
    assert accept_plain(PLAIN.plain_types, text) == PLAIN.accept(text)


@given(st.dictionaries(st.sampled_from(["count", "name", "urgent", "other"]), VALUES) | VALUES)
def test_any_others_are_left_to_a_worker(value):
    text = json.dumps(value)
    assert (accepted := accept_plain(PLAIN.plain_types, text)) is None or (
        accepted == PLAIN.accept(text)
    )


def bounded(count: Annotated[int, Field(gt=0)]): ...
def bounded_by_default(count: int = Field(gt=0)): ...
def validated(name: Annotated[str, AfterValidator(str.lower)]): ...
def converted(amount: float): ...
def unannotated(count): ...


@pytest.mark.parametrize(
    "function", [bounded, bounded_by_default, validated, converted, unannotated]
)
def test_a_parameter_that_asks_for_more_is_not_plain(function):
    assert Signature(function, "f", is_method=False).plain_types is None
