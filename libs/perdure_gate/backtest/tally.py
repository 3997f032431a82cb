"""A backtest's counts. Their size does not grow with the record."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from perdure_contracts import limits
from perdure_contracts.backtests import BlindSpot, ChangedCall, Interval, Shift, Summary
from perdure_contracts.base import SECOND, Instant
from perdure_contracts.rules import STRICTNESS, Action, Stage

_FIRST_STEP = 60
_LONGER = {60: 300, 300: 900, 900: 3600, 3600: 21_600, 21_600: 86_400}
"""Each is a multiple of the one before, so that intervals can be merged. Days then double."""
_COUNTS = ("calls", "stricter", "looser", "changed")


class Tally:
    def __init__(self, rules: Iterable[str], seconds: float) -> None:
        """`seconds` is the length of the period, or 0 if that is not known."""
        self.uncertain = 0
        self.matches = dict.fromkeys(rules, 0)
        self._shifts = Counter[tuple[Stage, Action, Action]]()
        self._spots: dict[tuple[str, str], BlindSpot] = {}
        self._intervals = defaultdict[int, Counter[str]](Counter)
        self._step = _FIRST_STEP
        while seconds > self._step * limits.BACKTEST_INTERVALS:
            self._widen()

    def call(self, at: Instant) -> None:
        self._interval(at)["calls"] += 1

    def change(self, at: Instant, changed: ChangedCall) -> None:
        was, now = changed.recorded.action, changed.draft.action
        self._shifts[changed.stage, was, now] += 1
        counts = self._interval(at)
        counts["changed"] += 1
        if was != now:
            counts["stricter" if STRICTNESS[now] > STRICTNESS[was] else "looser"] += 1

    def doubt(self, rule: str, field: str, index: int) -> None:
        if spot := self._spots.get((rule, field)):
            spot.calls += 1
        elif len(self._spots) < limits.BACKTEST_BLIND_SPOTS:
            self._spots[rule, field] = BlindSpot(rule=rule, field=field, calls=1, first=index)

    def summary(self) -> Summary:
        intervals = [
            Interval(start=start * SECOND, **{name: counts[name] for name in _COUNTS})
            for start, counts in sorted(self._intervals.items())
        ]
        return Summary(
            calls=sum(each.calls for each in intervals),
            changed=self._shifts.total(),
            uncertain=self.uncertain,
            shifts=[
                Shift(stage=stage, recorded=was, draft=now, calls=calls)
                for (stage, was, now), calls in self._shifts.most_common()
            ],
            matches=self.matches,
            blind_spots=sorted(self._spots.values(), key=lambda spot: -spot.calls),
            interval_seconds=self._step,
            intervals=intervals,
        )

    def _interval(self, at: Instant) -> Counter[str]:
        while True:
            start = at // SECOND // self._step * self._step
            if start in self._intervals or len(self._intervals) < limits.BACKTEST_INTERVALS:
                return self._intervals[start]
            self._widen()

    def _widen(self) -> None:
        self._step = _LONGER.get(self._step, 2 * self._step)
        narrow, self._intervals = self._intervals, defaultdict(Counter)
        for start, counts in narrow.items():
            self._intervals[start // self._step * self._step] += counts
