"""Changes to the list of people, and each sign-in and sign-out."""

from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts import streams
from perdure_contracts.people import StoredPerson, StoredSignIn
from perdure_contracts.record import Event
from perdure_record.sources.source import Harvest, Source


class People(Source):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, f"KV_{streams.PEOPLE}")

    async def read(self, message: Stored, harvest: Harvest) -> int:
        harvest.room.size -= len(message.body)
        *_, kind, key = message.subject.split(".")
        if kind == "person":
            harvest.add(_change(StoredPerson.model_validate_json(message.body)))
        else:
            harvest.add(_sign_in(kind, key, StoredSignIn.model_validate_json(message.body)))
        return 0


def _change(person: StoredPerson) -> Event:
    return Event(
        kind="person",
        action="appointed" if person.role else "removed",
        at=person.changed_at,
        by=person.changed_by,
        name=person.name,
        details={"role": person.role.value} if person.role else {},
    )


def _sign_in(kind: str, key: str, stored: StoredSignIn) -> Event:
    begun = "link-made" if kind == "link" else "signed-in"
    return Event(
        kind="person",
        action="signed-out" if stored.ended_at else begun,
        at=stored.ended_at or stored.at,
        by=stored.name,
        name=stored.name,
        details={"role": stored.role.value, "way": stored.way, "browser": key[:8]},
    )
