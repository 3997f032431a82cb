import contextlib

import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.signin.attempts import Attempts

MOST = limits.FAILED_SIGN_INS_A_MINUTE


def fail(attempts, address):
    with pytest.raises(Refusal) as refused, attempts.counted(address):
        raise Refusal(Code.UNAUTHENTICATED, "Wrong.")
    return refused.value.code


def test_an_address_that_has_failed_too_often_waits_for_the_next_minute():
    now = 0
    attempts = Attempts(lambda: now)
    assert {fail(attempts, "a") for _ in range(MOST)} == {Code.UNAUTHENTICATED}
    assert (fail(attempts, "a"), fail(attempts, "b")) == (Code.OVERLOADED, Code.UNAUTHENTICATED)
    now = 60
    assert fail(attempts, "a") == Code.UNAUTHENTICATED


def test_attempts_count_while_they_are_open_and_not_once_they_succeed():
    attempts = Attempts(lambda: 0)
    with contextlib.ExitStack() as under_way:
        for _ in range(MOST):
            under_way.enter_context(attempts.counted("a"))
        assert fail(attempts, "a") == Code.OVERLOADED
    assert fail(attempts, "a") == Code.UNAUTHENTICATED


def test_addresses_that_there_is_no_room_for_share_one_count(monkeypatch):
    monkeypatch.setattr(limits, "FAILED_SIGN_IN_ADDRESSES", 2)
    attempts = Attempts(lambda: 0)
    codes = [fail(attempts, str(address)) for address in range(2 + MOST + 1)]
    assert codes[-2:] == [Code.UNAUTHENTICATED, Code.OVERLOADED]
