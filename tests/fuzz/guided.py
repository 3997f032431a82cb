"""One target under atheris: `python -m tests.fuzz.guided TARGET FOLDER [libFuzzer's options]`.

It goes on after a fault, and keeps in FOLDER/faults the shortest input for each line that raised.
"""

import random
import sys
import traceback
from pathlib import Path

import atheris

from tests.fuzz import targets
from tests.fuzz.mutating import mutated


def main(name, folder, *options):
    root, corpus, faults = Path(__file__).parents[2], Path(folder, "corpus"), Path(folder, "faults")
    # It stays in force, for what is imported only when it is first needed.
    ours = [package.name for package in root.glob("*/perdure*")]
    atheris.instrument_imports(include=ours).__enter__()
    target = targets.load(name)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data, most, seed):
        if (chance := random.Random(seed)).random() < 0.3:
            return atheris.Mutate(data, most)
        return mutated(data, target, chance)[:most]

    def attempt(data):
        try:
            check(data)
        except Exception as error:  # noqa: BLE001
            place = traceback.extract_tb(error.__traceback__)[-1]
            kept = faults / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                kept.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")

    with targets.checker(target, Path(folder, "scratch")) as check:
        for seed in target.SEEDS:  # Or the first imports would count as a hang.
            attempt(seed)
        longest = f"-max_len={2 * max(map(len, target.SEEDS))}"
        atheris.Setup([name, str(corpus), longest, *options], attempt, custom_mutator=mutate)
        atheris.Fuzz()


main(*sys.argv[1:])
