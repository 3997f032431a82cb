"""Times as people write them. None is guessed: a time that could mean two moments is refused."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.problems import Code, Refusal

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def instant_of(moment: datetime) -> Instant:
    if moment.utcoffset() is None:
        raise ValueError(f"{moment} has no time zone. Give it one, with tzinfo=.")
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment_of(instant: Instant) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        detail = f"{name!r} is not a time zone. Use an IANA name, such as Europe/Lisbon."
        raise Refusal(Code.INVALID, detail) from None


def parse_time(text: str, zone: ZoneInfo | None) -> Instant:
    """An RFC 3339 time, or one without an offset as the clocks in `zone` show it."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        detail = f"{text!r} is not a time. Write it as 2030-01-31T09:00:00Z, or with an offset."
        raise Refusal(Code.INVALID, detail) from None
    if moment.tzinfo is None:
        moment = _in_zone(moment, zone)
    instant = instant_of(moment)
    if not 0 <= instant < limits.LAST_INSTANT:
        raise Refusal(Code.INVALID, f"{text} is out of range. Use a year from 1970 to 9998.")
    return instant


def _in_zone(local: datetime, zone: ZoneInfo | None) -> datetime:
    text = local.isoformat()
    if zone is None:
        fault = "has no time zone. End it with Z or an offset, or name a zone: Europe/Lisbon, say."
        raise Refusal(Code.INVALID, f"{text} {fault}")
    first, second = (local.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() == second.timestamp():
        return first
    if first.timestamp() > second.timestamp():
        fault = f"never comes in {zone}, as the clocks go forward over it. Choose another time."
    else:
        either = f"{first.isoformat()} or {second.isoformat()}"
        fault = f"comes twice in {zone}, as the clocks go back. Write {either}."
    raise Refusal(Code.INVALID, f"{text} {fault}")
