"""Figures beside their baselines, as an SVG of bars that is readable on a light or a dark page."""

from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.figures import Figure, Spread
from benchmarks.tables import number

_PANEL, _LABELS, _BARS, _ROW, _HEAD, _MARGIN = 450, 175, 200, 22, 48, 20
# It paints its own ground, since a page's theme need not be the one that the browser prefers.
_STYLE = """
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.ground { fill: #fff } .title { font-weight: 600; font-size: 14px } .note { fill: #59636e }
.ours { fill: #0969da } .theirs { fill: #afb8c1 } .spread { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .ground { fill: #0d1117 } .note { fill: #9198a1 }
  .ours { fill: #4493f8 } .theirs { fill: #545d68 } .spread { stroke: #e6edf3 }
}
"""


def chart(figures: Sequence[Figure], footnote: str) -> str:
    """Two panels to a row. Each figure needs a target, which says which way is better."""
    tall = _HEAD + _ROW * (1 + max(len(figure.baselines) for figure in figures)) + _MARGIN
    width, height = 2 * _PANEL + _MARGIN, (len(figures) + 1) // 2 * tall + 2 * _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        f"<title>perdure beside its peers</title><style>{_STYLE}</style>",
        f'<rect class="ground" width="{width}" height="{height}" rx="6"/>',
    ]
    for place, figure in enumerate(figures):
        x, y = _MARGIN + place % 2 * _PANEL, _MARGIN + place // 2 * tall
        lines += [f'<g transform="translate({x} {y})">', *_panel(figure), "</g>"]
    return "\n".join([*lines, _text(_MARGIN, height - 14, footnote, "note"), "</svg>", ""])


def _panel(figure: Figure) -> Iterator[str]:
    assert figure.target
    better = "less" if figure.target.side == "at most" else "more"
    yield _text(0, 12, figure.name, "title")
    yield _text(0, 31, f"{figure.unit}; {better} is better", "note")
    bars = {"perdure": figure.value} | {each.name: each.value for each in figure.baselines}
    unit = _BARS / max(value.high for value in bars.values())
    for row, (name, value) in enumerate(bars.items()):
        yield from _bar(_HEAD + row * _ROW, name, value, unit, "theirs" if row else "ours")


def _bar(y: int, name: str, value: Spread, unit: float, kind: str) -> Iterator[str]:
    low, high = (_LABELS + round(each * unit) for each in (value.low, value.high))
    length = max(1, round(value.median * unit))
    yield _text(0, y + 11, name)
    yield f'<rect class="{kind}" x="{_LABELS}" y="{y}" width="{length}" height="14" rx="2"/>'
    yield f'<path class="spread" d="M{low} {y + 7}H{high}"/>'
    yield _text(high + 6, y + 11, number(value.median))


def _text(x: int, y: int, text: str, kind: str = "label") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}">{escape(text)}</text>'
