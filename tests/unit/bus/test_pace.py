from types import SimpleNamespace

from perdure_bus import pace
from perdure_contracts import limits


def test_the_pause_grows_to_its_limit_while_nothing_happens_and_is_short_after(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: moment)
    monkeypatch.setattr(pace, "time", clock)
    moment, pauses = 0, []
    looking = pace.Pace(1)
    for moment in (0, 2, 4, 3600):  # noqa: B007
        pauses.append(looking.seconds)
    looking.stir()
    assert [*pauses, looking.seconds] == [1, 1, 2, limits.IDLE_LOOK_SECONDS, 1]
