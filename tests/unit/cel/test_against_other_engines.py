"""A failure names its expression, which `ours` and the other engine then reproduce."""

import json
import random
from collections import Counter

import pytest

from tests.unit.cel.engines import FAILS, REFUSED, cel_pythons, googles, ours
from tests.unit.cel.expressions import CORE, FULL, expression


@pytest.mark.parametrize(
    ("engine", "forms", "count"), [(googles, FULL, 2000), (cel_pythons, CORE, 500)]
)
def test_generated_expressions_come_out_as_in_another_engine(engine, forms, count):
    outcomes = Counter()
    for seed in range(count):
        chance = random.Random(seed)
        text = expression(chance, forms, chance.choice(list(forms)), chance.choice([1, 2, 2, 3]))
        expected = engine(text)
        outcomes[expected if expected in (FAILS, REFUSED) else "value"] += 1
        if expected != REFUSED:  # Google's checker is the stricter about lists of mixed types.
            # JSON tells 1, 1.0 and true apart, and has NaN equal to itself.
            assert json.dumps(ours(text), sort_keys=True) == json.dumps(expected, sort_keys=True), (
                text
            )
    assert outcomes["value"] > count / 2
    assert outcomes[FAILS] > count / 100
    assert outcomes[REFUSED] < count / 100
