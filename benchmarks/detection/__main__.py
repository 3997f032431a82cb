"""Print precision / recall / whole recall, in per cent, for each data set, class and side.

python -m benchmarks.detection [--presidio PYTHON] [--model NAME|off] [--only SET] [--list]
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.detection import detectors, samples
from benchmarks.detection.scoring import tally
from perdure_redaction import pretrained
from perdure_redaction.app import OFF, Settings

SETS = {
    "synthetic": samples.synthetic,
    "agent": samples.agent_text,
    "development": partial(samples.synthetic, held_out=False),
}
CLASSES = ("secret", "email", "phone", "card", "iban", "ssn", "name", "place")


def report(labelled: list[samples.Sample], sides: dict[str, detectors.Finds], errors: bool) -> None:
    print("| Class | Labelled |", " | ".join(sides), "|")
    tallies = {
        what: {side: tally(what, labelled, finds.marks) for side, finds in sides.items()}
        for what in CLASSES
    }
    for what, by_side in tallies.items():
        figures = " | ".join(each.figures() for each in by_side.values())
        print(f"| {what} | {by_side['perdure'].labelled} | {figures} |")
    kilobytes = sum(len(sample.text.encode()) for sample in labelled) / 1000
    paces = (f"{1000 * finds.seconds / kilobytes:.3g}" for finds in sides.values())
    print(f"| Processor ms a KB, of {kilobytes:.0f} KB | |", " | ".join(paces), "|")
    for what, by_side in tallies.items() if errors else ():
        for fault in ("false", "missed", "partly"):
            for shown in getattr(by_side["perdure"], fault):
                print(what, fault, shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presidio", type=Path, metavar="PYTHON", help="one that has Presidio")
    parser.add_argument("--model", default=Settings.model_fields["names_model"].default)
    parser.add_argument("--only", choices=SETS)
    parser.add_argument("--list", action="store_true", help="show each of perdure's errors")
    options = parser.parse_args()

    model = None if options.model == OFF else pretrained.tagger(options.model, threads=1)
    for name in [options.only] if options.only else ["synthetic", "agent"]:
        labelled = SETS[name]()
        texts = [sample.text for sample in labelled]
        sides = {"perdure": detectors.perdure(texts, model)}
        if options.presidio:
            sides["Presidio"] = detectors.presidio(texts, options.presidio)
        print(f"\n{name}: {len(texts)} texts\n")
        report(labelled, sides, options.list)


if __name__ == "__main__":
    main()
