"""What a benchmark reports: a figure with its spread, its baselines and its target."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import BaseModel

Samples = float | Sequence[float]

TENFOLD = 10
# Linear growth is exactly tenfold, and noise alone would put half of all runs above that.
_NOISE = 1.2
# Less than this is within what a stack gains and loses by itself.
_LEAST_MEGABYTES = 10


def percentile(samples: Sequence[float], per_cent: int) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(samples)[math.ceil(len(samples) * per_cent / 100) - 1]


def scaled(size: int, scale: float, least: int = 1) -> int:
    return max(least, round(size * scale))


class Spread(BaseModel):
    """`low` and `high` are the 10th and 90th percentiles: of under ten samples, the extremes."""

    median: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, samples: Samples) -> Self:
        values = _listed(samples)
        three = (statistics.median(values), percentile(values, 10), percentile(values, 90))
        median, low, high = (float(f"{value:.5g}") for value in three)
        return cls(median=median, low=low, high=high, count=len(values))


class Target(BaseModel):
    side: Literal["at most", "at least"]
    limit: float
    why: str = ""
    """Where the limit comes from, if it depends on another figure."""


class Baseline(BaseModel):
    name: str
    value: Spread
    ratio: Spread
    """Ours over this one's."""


class Figure(BaseModel):
    name: str
    unit: str
    value: Spread
    baselines: list[Baseline]
    target: Target | None

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        if self.target.side == "at most":
            return self.value.median <= self.target.limit
        return self.value.median >= self.target.limit


def at_most(limit: float, why: str = "") -> Target:
    return Target(side="at most", limit=limit, why=why)


def at_least(limit: float, why: str = "") -> Target:
    return Target(side="at least", limit=limit, why=why)


def figure(
    name: str,
    samples: Samples,
    unit: str,
    target: Target | None = None,
    beside: Mapping[str, Samples] | None = None,
) -> Figure:
    """A baseline with as many samples is taken to have run in turns, and compared turn by turn."""
    baselines = [
        Baseline(name=other, value=Spread.of(theirs), ratio=_ratio(samples, theirs))
        for other, theirs in (beside or {}).items()
    ]
    value = Spread.of(samples)
    return Figure(name=name, unit=unit, value=value, baselines=baselines, target=target)


def growth(name: str, once: Samples, tenfold: Samples) -> Figure:
    """From the total time, or the memory, of some work and of ten times that work."""
    value, target = _ratio(tenfold, once), at_most(TENFOLD * _NOISE)
    name = f"{name}, at ten times the size"
    return Figure(name=name, unit="times", value=value, baselines=[], target=target)


def memory_growth(name: str, once: float, tenfold: float) -> Figure:
    """From the megabytes that a stack gained."""
    return growth(name, max(once, _LEAST_MEGABYTES), max(tenfold, _LEAST_MEGABYTES))


def _ratio(over: Samples, under: Samples) -> Spread:
    above, below = _listed(over), _listed(under)
    if len(above) != len(below):
        below = [statistics.median(below)] * len(above)
    return Spread.of([a / b for a, b in zip(above, below, strict=True)])


def _listed(samples: Samples) -> list[float]:
    return list(samples) if isinstance(samples, Sequence) else [samples]
