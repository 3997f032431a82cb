from collections import Counter

import pytest

from perdure_bus.roster import assign
from perdure_contracts.names import SHARDS


def executors(count):
    return [f"executor-{number}" for number in range(count)]


def test_without_executors_nothing_is_owned():
    assert assign([]) == []


def test_everyone_works_out_the_same_owners():
    assert assign(executors(5)) == assign(reversed(executors(5)))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 8])
def test_shards_are_spread_evenly(count):
    shares = Counter(assign(executors(count)))
    assert shares.total() == SHARDS
    assert all(0.5 < shares[name] / (SHARDS / count) < 1.5 for name in executors(count))


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_a_join_moves_only_the_newcomers_share(count):
    before, after = assign(executors(count - 1)), assign(executors(count))
    moved = [new for old, new in zip(before, after, strict=True) if old != new]
    assert set(moved) == {executors(count)[-1]}
    assert 0.5 < len(moved) / (SHARDS / count) < 1.5
