from perdure._record import Record
from perdure_contracts.record import Event
from tests.support.waiting import eventually


async def events(api, **filters):
    """Oldest first, from a record that has caught up."""

    async def attempt():
        record = Record(api)
        found = [Event.model_validate(each["event"]) async for each in record.search(**filters)]
        return record.is_current and [found[::-1]]

    return (await eventually(attempt, "the record to catch up"))[0]


def judged(found):
    """Each verdict with the `Call` that it was given on, as a backtest rebuilds it."""
    made = {event.call_id: event for event in found if event.kind == "call"}
    for event in found:
        if event.verdict:
            args = event.call.args or made[event.call_id].call.args
            yield event.call.model_copy(update={"args": args}), event
