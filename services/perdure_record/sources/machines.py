"""The tokens with which machines enrol, and their ends. Their keys come by `submissions`."""

from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts import streams
from perdure_contracts.machines import StoredMachine, credential_of
from perdure_contracts.record import Event
from perdure_record.sources.source import Harvest, Source


class Machines(Source):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, f"KV_{streams.MACHINES}")

    async def read(self, message: Stored, harvest: Harvest) -> int:
        harvest.room.size -= len(message.body)
        machine = StoredMachine.model_validate_json(message.body)
        # A gateway may write the same again, so only what differs from the value before is news.
        before = await self._before(message)
        if before is None or before.invitation_sha256 != machine.invitation_sha256:
            event = _token(machine, "created", machine.invited_at, machine.invited_by)
            event.details["expires_at"] = machine.expires_at
            harvest.add(event)
        elif machine.ended_at and not before.ended_at:
            harvest.add(_token(machine, "revoked", machine.ended_at, machine.ended_by or ""))
        return 0

    async def _before(self, message: Stored) -> StoredMachine | None:
        found = await self._storage.messages.bisect(
            self.stream, message.subject, lambda each: each.sequence < message.sequence
        )
        return found and StoredMachine.model_validate_json(found.body)


def _token(machine: StoredMachine, action: str, at: int, by: str) -> Event:
    name = credential_of(machine.name)
    return Event(kind="token", action=action, at=at, by=by, name=name, machine=machine.name)
