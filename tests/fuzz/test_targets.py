"""A short run of each fuzz target, on the same inputs every time."""

import random

import pytest

from tests.fuzz import targets
from tests.fuzz.mutating import mutated

INPUTS = {"documents": 60, "exports": 100, "hooks": 200}


@pytest.mark.parametrize("name", targets.NAMES)
def test_what_a_target_asserts_holds_for_its_seeds_and_for_damaged_ones(name, tmp_path):
    target, chance = targets.load(name), random.Random(0)
    chosen = chance.choices(target.SEEDS, k=INPUTS.get(name, 400))
    with targets.checker(target, tmp_path) as check:
        for data in (*target.SEEDS, *(mutated(seed, target, chance) for seed in chosen)):
            try:
                check(data)
            except Exception as error:
                error.add_note(f"The input: {data!r}")
                raise
