"""Writes the results into the docs, so that no figure is typed: `python -m benchmarks.publish`.

What lies between `<!-- KIND: PART... -->` and `<!-- end -->` is replaced. `_KINDS` has the kinds.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks import results, tables
from benchmarks.chart import chart
from benchmarks.figures import Figure
from benchmarks.peers.runners import FLOOR
from benchmarks.results import Results, Run

_ROOT = Path(__file__).parents[1]
_PAGES = ("README.md", "docs/performance.md")
_CHART = "docs/performance.svg"
_BLOCK = re.compile(r"(<!-- (\w+):([\w ]*)-->\n).*?(<!-- end -->)", re.DOTALL)

_TEMPORAL = "Temporal is its development server, not its production set-up."

Runs = Mapping[str, Run]


def _figures(runs: Runs) -> list[Figure]:
    return [figure for run in runs.values() for figure in run.figures]


def _contested(runs: Runs) -> list[Figure]:
    """The figures that have a target, beside the peers alone."""
    return [
        figure.model_copy(update={"baselines": [b for b in figure.baselines if b.name != FLOOR]})
        for figure in _figures(runs)
        if figure.target
    ]


def caveat(runs: Runs) -> str:
    notes = []
    if load := max((run.other_load for run in runs.values() if run.busy), default=0):
        notes.append(f"Taken on a busy machine: other work used {tables.number(load)} cores.")
    if scales := sorted({run.scale for run in runs.values()} - {1}):
        notes.append(f"Taken at {' and '.join(map(tables.number, scales))} of the usual size.")
    return " ".join(notes)


def _noted(text: str, runs: Runs) -> str:
    return f"{text}\n\n*{caveat(runs)}*" if caveat(runs) else text


def _headline(runs: Runs) -> str:
    rows = []
    for figure in _contested(runs):
        assert figure.target
        best = min if figure.target.side == "at most" else max
        peer = best(figure.baselines, key=lambda baseline: baseline.value.median)
        ours, theirs = (tables.amount(each.value.median, figure.unit) for each in (figure, peer))
        rows.append((figure.name, ours, f"{theirs} ({peer.name})"))
    return _noted(tables.markdown(("", "perdure", "The best peer"), rows), runs)


def _setting(runs: Runs) -> str:
    versions = {name: each for run in runs.values() for name, each in run.versions.items()}
    rows = [
        ("Machine", "; ".join(sorted({run.machine for run in runs.values()}))),
        ("Taken on", ", ".join(sorted({str(run.day) for run in runs.values()}))),
        *sorted(versions.items(), key=lambda item: item[0].lower()),
    ]
    return tables.markdown(("What", "Which"), rows)


_KINDS: dict[str, Callable[[Runs], str]] = {
    "figures": lambda runs: _noted(tables.table(_figures(runs)), runs),
    "columns": lambda runs: _noted(tables.side_by_side(_figures(runs)), runs),
    "grid": lambda runs: _noted(tables.grid(_figures(runs)), runs),
    "headline": _headline,
    "chart": lambda _: f"![perdure beside its peers]({Path(_CHART).name})",
    "setting": _setting,
}


def filled(page: str, taken: Results) -> str:
    """A block that names no part is given them all."""

    def fill(block: re.Match[str]) -> str:
        opening, kind, names, closing = block.groups()
        wanted = names.split() or list(taken.parts)
        runs = {name: taken.parts[name] for name in wanted if name in taken.parts}
        paragraphs = [_KINDS[kind](runs)] if runs else []
        if missing := [name for name in wanted if name not in runs]:
            paragraphs.append(f'*Not measured yet: `make bench PARTS="{" ".join(missing)}"`.*')
        return "\n\n".join([opening.rstrip(), *paragraphs, closing])

    return _BLOCK.sub(fill, page)


def main() -> None:
    taken = Results.read(results.FILE)
    for page in (_ROOT / name for name in _PAGES):
        page.write_text(filled(page.read_text("utf-8"), taken), "utf-8")
    if races := {name: run for name, run in taken.parts.items() if name in ("race", "kill")}:
        figures = _contested(dict(sorted(races.items(), reverse=True)))
        footnote = f"Medians, with the range of the rounds. {_TEMPORAL} {caveat(races)}"
        (_ROOT / _CHART).write_text(chart(figures, footnote.strip()), "utf-8")


if __name__ == "__main__":
    main()
