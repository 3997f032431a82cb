from unittest.mock import AsyncMock

import pytest
from nats.js import errors

from perdure_bus.patience import Patience, is_passing


@pytest.mark.parametrize(
    ("error", "passes"),
    [
        (errors.ServerError(code=500, err_code=10118), True),
        (errors.APIError(code=429, err_code=10167), True),
        (errors.ServerError(code=500, err_code=10111), False),
        (errors.KeyNotFoundError(), False),
        (errors.KeyWrongLastSequenceError(), False),
    ],
    ids=["offline", "too many requests", "no rollup", "no key", "conflict"],
)
def test_only_the_errors_of_a_cluster_that_is_busy_or_away_pass(error, passes):
    assert is_passing(error) is passes


async def test_a_passing_fault_is_tried_again_and_another_is_raised():
    work = AsyncMock(side_effect=[TimeoutError, TimeoutError, "done", KeyError])
    assert await Patience()(work) == "done"
    with pytest.raises(KeyError):
        await Patience()(work)


async def test_a_first_try_that_uses_up_the_time_is_the_last():
    work = AsyncMock(side_effect=[TimeoutError, "too late"])
    with pytest.raises(TimeoutError):
        await Patience(0)(work)
