import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.holds import Decision
from perdure_reviewer import life
from tests.support.holds import new_hold

AGED = limits.RULING_SECONDS * SECOND


def long_hold():
    hold = new_hold("hook")
    hold.terms.until = 10 * AGED
    return hold


@pytest.mark.parametrize(("approved", "good_until"), [(False, AGED), (True, 10 * AGED)])
def test_a_ruling_that_nobody_fetches_ages(approved, good_until):
    hold = life.decided(Decision(id="a", approved=approved, by="ada"), long_hold(), 0).hold
    assert life.delivered("retry", hold, good_until - 1).hold.delivered_to == "retry"
    assert life.delivered("retry", hold, good_until) is None
    assert life.is_spent(hold, good_until)
