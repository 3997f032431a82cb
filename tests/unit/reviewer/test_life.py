import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.holds import Decision, Hold
from perdure_reviewer import life
from tests.support.holds import new_request

AGED = limits.RULING_SECONDS * SECOND


def new_hold(**options):
    hold = Hold(**dict(new_request("hook", **options)), opened_at=0)
    hold.terms.until = 10 * AGED
    return hold


@pytest.mark.parametrize(("approved", "good_until"), [(False, AGED), (True, 10 * AGED)])
def test_a_ruling_that_nobody_fetches_ages(approved, good_until):
    hold = life.decided(Decision(id="a", approved=approved, by="ada"), new_hold(), 0).hold
    assert life.delivered("retry", hold, good_until - 1).hold.delivered_to == "retry"
    assert life.delivered("retry", hold, good_until) is None
    assert life.is_spent(hold, good_until)
