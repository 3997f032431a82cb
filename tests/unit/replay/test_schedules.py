from datetime import datetime

import pytest

from perdure_contracts.base import SECOND
from perdure_contracts.entries import Schedule
from perdure_contracts.problems import Refusal
from perdure_replay import transitions
from perdure_replay.schedules import fall_due, next_time
from perdure_replay.state import AgentState


def utc(text):
    return int(datetime.fromisoformat(f"2030-{text}Z").timestamp()) * SECOND


# In 2030 Berlin skips 02:00 to 03:00 on 31 March, and has that hour twice on 27 October.
@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("0 9 * * *", "03-30 00:00", ["03-30 08:00", "03-31 07:00", "04-01 07:00"]),
        ("0 9 * * *", "10-26 00:00", ["10-26 07:00", "10-27 08:00"]),
        ("30 2 * * *", "03-30 00:00", ["03-30 01:30", "03-31 01:00", "04-01 00:30"]),
        ("30 2 * * *", "10-26 00:00", ["10-26 00:30", "10-27 00:30", "10-28 01:30"]),
        ("30 2 * * *", "10-27 01:10", ["10-28 01:30"]),
        ("0 * * * *", "10-26 23:30", ["10-27 00:00", "10-27 01:00", "10-27 02:00"]),
    ],
    ids=["spring", "autumn", "skipped", "doubled", "asked in the doubled hour", "hourly"],
)
def test_cron_follows_the_local_clock_across_daylight_saving(cron, after, times):
    moment = utc(after)
    for expected in times:
        moment = next_time(cron, "Europe/Berlin", moment)
        assert moment == utc(expected)


@pytest.mark.parametrize(
    ("cron", "zone", "said"),
    [
        ("0 9 * *", None, "five fields"),
        ("0 9 * * *", "Mars/Olympus", "IANA"),
        ("0 9 * * *", "../etc", "IANA"),
    ],
)
def test_a_bad_schedule_is_refused_with_an_example(cron, zone, said):
    with pytest.raises(Refusal, match=said):
        next_time(cron, zone, 0)


def test_missed_times_count_as_one_and_do_not_pile_up():
    state, call = AgentState(), {"method": "m", "args": "{}", "digest": "", "caller": ""}
    transitions.apply(state, Schedule(id="s", next=utc("01-01 09:00"), cron="0 9 * * *", **call))
    assert fall_due(state, utc("01-01 08:59")) == []
    for now in ("01-05 12:00", "01-06 09:00"):
        for entry in fall_due(state, utc(now)):
            transitions.apply(state, entry)
    assert [invoke.key for invoke in state.queue] == ["s@2030-01-01T09:00:00Z"]
    assert state.schedules["s"].next == utc("01-07 09:00")
