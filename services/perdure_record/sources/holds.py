"""Holds and their decisions, whichever source the call came from."""

from perdure_bus.messages import Stored
from perdure_contracts.holds import HoldEvent
from perdure_contracts.record import Event
from perdure_record.sources.source import Harvest, Source, arguments


class Holds(Source):
    async def read(self, message: Stored, harvest: Harvest) -> int:
        happened = HoldEvent.model_validate_json(message.body)
        hold, ruling = happened.hold, happened.hold.ruling
        harvest.room.size -= len(message.body)
        if happened.kind == "delivered":
            return 0
        event = Event.of_call("hold", hold.call, at=happened.at, hold=hold.id, action=happened.kind)
        if ruling:
            event.kind, event.action, event.ruling, event.by = (
                "decision",
                hold.state,
                ruling,
                ruling.by,
            )
        else:
            event.terms, event.text = hold.terms, hold.passed or ""
        # What a decider was shown, which middleware may have changed from what the agent asked.
        if (args := await self.text_of(hold.args, harvest.room)) is None:
            event.redaction.absent = ("/call/args",)
        else:
            hold.call.args = arguments(args)
        harvest.add(event)
        if ruling and ruling.approved and ruling.how == "timeout":
            harvest.add(_alert_of_silence(event))
        return 0


def _alert_of_silence(decision: Event) -> Event:
    return Event(
        kind="alert",
        action="allowed-by-timeout",
        severity="warning",
        at=decision.at,
        machine=decision.machine,
        session=decision.session,
        hold=decision.hold,
        text="Nobody decided on a held call in time, and its rule then lets it go on.",
    )
