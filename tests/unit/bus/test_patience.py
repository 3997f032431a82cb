import pytest
from nats.js import errors

from perdure_bus.patience import is_passing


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
