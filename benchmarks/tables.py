"""Figures as text, for a terminal and for Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.figures import Baseline, Figure, Spread

_VERDICTS = {True: "met", False: "**missed**"}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:f}".rstrip("0").rstrip(".")


def amount(value: float, unit: str) -> str:
    return f"{number(value)}{'' if unit.startswith('%') else ' '}{unit}".strip()


def with_spread(value: Spread, unit: str = "") -> str:
    low, high = number(value.low), number(value.high)
    return amount(value.median, unit) + (f" ({low} to {high})" if low != high else "")


def verdict(figure: Figure) -> str:
    if not (target := figure.target):
        return ""
    why = f" ({target.why})" if target.why else ""
    limit = f"{target.side.capitalize()} {amount(target.limit, figure.unit)}"
    return f"{limit}{why}: {_VERDICTS[bool(figure.met)]}"


def _beside(baseline: Baseline, unit: str) -> str:
    theirs = amount(baseline.value.median, unit)
    return f"{baseline.name}: {theirs}; ratio {with_spread(baseline.ratio)}"


def lines(figure: Figure) -> str:
    first = f"{figure.name}: {with_spread(figure.value, figure.unit)}. {verdict(figure)}"
    rest = (f"    {_beside(baseline, figure.unit)}" for baseline in figure.baselines)
    return "\n".join([first.replace("**missed**", "MISSED").strip(), *rest])


def table(figures: Iterable[Figure]) -> str:
    rows = [
        (
            figure.name,
            with_spread(figure.value, figure.unit),
            "<br>".join(_beside(baseline, figure.unit) for baseline in figure.baselines),
            verdict(figure),
        )
        for figure in figures
    ]
    return markdown(("What", "Result", "Beside it", "Target"), rows)


def side_by_side(figures: Sequence[Figure]) -> str:
    """A column for each baseline, with our ratio to it under its own figure."""
    names = list(dict.fromkeys(each.name for figure in figures for each in figure.baselines))

    def row(figure: Figure) -> list[str]:
        cells = {
            each.name: f"{number(each.value.median)}<br>*{with_spread(each.ratio)}*"
            for each in figure.baselines
        }
        median, _, spread = with_spread(figure.value).partition(" ")
        ours = f"**{median}**<br>{spread}".removesuffix("<br>")
        theirs = (cells.get(name, "") for name in names)
        return [f"{figure.name}, in {figure.unit}", ours, *theirs, verdict(figure)]

    return markdown(("What", "perdure", *names, "Target"), [*map(row, figures)])


def grid(figures: Sequence[Figure]) -> str:
    """For figures of one unit that are named `row / column`."""
    rows: dict[str, dict[str, str]] = {}
    for figure in figures:
        row, column = figure.name.split(" / ")
        rows.setdefault(row, {})[column] = number(figure.value.median)
    heads = (f"In {figures[0].unit}", *next(iter(rows.values())))
    return markdown(heads, [(row, *cells.values()) for row, cells in rows.items()])


def markdown(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are empty in every row are left out."""
    used = [place for place in range(len(heads)) if any(row[place] for row in rows)]
    head, *body = (
        "| " + " | ".join(row[place].replace("|", r"\|") for place in used) + " |"
        for row in (heads, *rows)
    )
    return "\n".join([head, "|" + "---|" * len(used), *body])
