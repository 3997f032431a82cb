"""Invocations that fall due at a time, or by a cron expression."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from perdure_contracts.base import SECOND, Instant
from perdure_contracts.entries import Invoke, Schedule, Unschedule
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.times import time_zone
from perdure_replay.state import AgentState


def next_time(cron: str, zone: str | None, after: Instant) -> Instant | None:
    place = time_zone(zone or "UTC")
    try:
        matches = CronSim(cron, datetime.fromtimestamp(after // SECOND, place))
    except CronSimError as error:
        detail = (
            f"{cron!r} is not a cron expression: {error}. Write five fields, as in '0 9 * * 1'."
        )
        raise Refusal(Code.INVALID, detail) from None
    # Asked in the hour that autumn repeats, cronsim may give a match in that hour's first round.
    instants = (int(match.timestamp()) * SECOND for match in matches)
    return next((instant for instant in instants if instant > after), None)


def fall_due(state: AgentState, now: Instant) -> list[Invoke | Schedule | Unschedule]:
    """The entries that the schedules call for. Times that were missed count as one."""
    entries: list[Invoke | Schedule | Unschedule] = []
    for due in sorted(state.schedules.values(), key=lambda schedule: schedule.next):
        if due.next > now:
            break
        key, coming = due.id, None
        if due.cron:
            key += f"@{datetime.fromtimestamp(due.next // SECOND, UTC):%Y-%m-%dT%H:%M:%SZ}"
            coming = next_time(due.cron, due.zone, now)
        if due.cron and (
            key in state.invocations or any(q.schedule == due.id for q in state.queue)
        ):
            # The last one has not even begun, so another would only pile up behind it.
            entries.append(
                due.model_copy(update={"next": coming}) if coming else Unschedule(id=due.id, by="")
            )
            continue
        fields = {name: getattr(due, name) for name in ("method", "args", "digest", "caller")}
        entries.append(Invoke(key=key, schedule=due.id, next=coming, **fields))
    return entries
