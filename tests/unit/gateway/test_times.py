import pytest

from perdure_contracts.http import rfc3339
from perdure_contracts.problems import Refusal
from perdure_contracts.times import parse_time, time_zone

LISBON = time_zone("Europe/Lisbon")


@pytest.mark.parametrize(
    "text",
    ["2030-07-01T08:00:00Z", "2030-07-01t08:00:00z", "2030-07-01T10:00+02:00", "2030-07-01 09:00"],
)
def test_an_offset_counts_and_else_the_zone(text):
    assert rfc3339(parse_time(text, LISBON)) == "2030-07-01T08:00:00.000000Z"


@pytest.mark.parametrize(
    ("text", "zone", "words"),
    [
        ("tomorrow", LISBON, "is not a time"),
        ("2030-07-01T09:00", None, "has no time zone"),
        ("2030-03-31T01:30", LISBON, "never comes in Europe/Lisbon"),
        ("2030-10-27T01:30", LISBON, r"comes twice.*01:30:00\+01:00 or .*01:30:00\+00:00"),
        ("1969-12-31T23:59:59Z", None, "out of range"),
        ("0001-01-01T00:00", LISBON, "out of range"),
        ("9999-12-31T23:59:59-12:00", None, "out of range"),
    ],
)
def test_a_time_that_is_not_one_moment_is_refused(text, zone, words):
    with pytest.raises(Refusal, match=words):
        parse_time(text, zone)


@pytest.mark.parametrize("name", ["", "Europe", "Lisbon", "../UTC", "a\0b"])
def test_a_zone_is_an_iana_name(name):
    with pytest.raises(Refusal, match="not a time zone"):
        time_zone(name)
