"""A record service on a NATS server of its own, and talking to it as the gateway does."""

import contextlib

import pytest

from perdure_bus import rpc
from perdure_bus.storage import Storage
from perdure_contracts import limits, record_api
from perdure_contracts.base import now
from perdure_contracts.problems import Refusal
from perdure_contracts.record import Event
from perdure_ledger import sequencing
from perdure_ledger.exports import header_line
from perdure_ledger.key_files import new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of
from perdure_ledger.verifying import verify
from perdure_oplog.provision import provision
from tests.integration.bus.writer import Writer, connected, new_app
from tests.support.services import run_service
from tests.support.waiting import eventually

KEY, POLICY_KEY = new_key(), new_key()
PUBLIC_KEY = signer_of(KEY).public_key


def environment(nats_server, database_url):
    return nats_server.env_of("record") | {
        "PERDURE_DATABASE_URL": database_url,
        "PERDURE_RECORD_KEY": KEY,
        "PERDURE_POLICY_PUBLIC_KEY": signer_of(POLICY_KEY).public_key,
        "PERDURE_REDACTION_KEY": "a key for placeholders",
    }


@contextlib.asynccontextmanager
async def open_office(nats_server, database_url):
    async with connected(nats_server) as (_, nats):
        await provision(nats, 2, 1)
        yield Office(nats, await Storage.open(nats), environment(nats_server, database_url))


class Office:
    def __init__(self, nats, storage, env):
        self.nats, self.storage, self.env, self.app = nats, storage, env, new_app()

    def service(self, **settings):
        return run_service("record", self.env | settings)

    async def agent(self, name="a"):
        return await Writer(self.storage, name, app=self.app).create()

    async def ask(self, endpoint, **fields):
        timeout = limits.LONG_POLL_SECONDS + limits.REQUEST_SECONDS
        return await rpc.ask(self.nats, endpoint, endpoint.request(**fields), timeout=timeout)

    async def refusal(self, endpoint, **fields):
        with pytest.raises(Refusal) as raised:
            await self.ask(endpoint, **fields)
        return raised.value

    async def current(self, endpoint, **fields):
        """The answer of a record that has caught up."""

        async def attempt():
            with contextlib.suppress(Refusal):
                return reply if (reply := await self.ask(endpoint, **fields)).is_current else None

        return await eventually(attempt, "the record to catch up")

    async def found(self, **filters):
        """Every entry that matches, oldest first."""
        entries = [*(page := await self.current(record_api.SEARCH, **filters)).entries]
        while page.more:
            page = await self.ask(record_api.SEARCH, **filters | {"before": page.reached})
            entries += page.entries
        return entries[::-1]

    async def events(self, **filters):
        bodies = [each.event for each in await self.found(**filters)]
        events = [*map(Event.model_validate, bodies)]
        assert [event.body() for event in events] == bodies
        return events

    async def note(self, name, **fields):
        event = Event(**{"kind": "alert", "at": now()} | fields)
        return await self.ask(record_api.NOTE, id=f"{self.app} {name}", event=event)

    async def export(self):
        standing, lines = await self.current(record_api.CHECKPOINT), []
        while len(lines) < standing.size:
            lines += (await self.ask(record_api.READ, start=len(lines), stop=standing.size)).lines
        return [header_line(standing.checkpoint).decode(), *lines]

    async def verified(self, key=PUBLIC_KEY):
        report = verify(await self.export(), key)
        assert report.fault is None
        return report


class Guard:
    """A machine's own log."""

    def __init__(self, office):
        self.office, self.name, self.signer = office, new_app(), signer_of(new_key())
        first = Event(kind="key", source="guard", machine=self.name, at=now()).body()
        self.state, sealed = sequencing.begin(self.signer, first)
        self.enrolment = type(self.state)(self.state.origin, self.state.key).enrolment()
        self.lines = [each.line.decode() for each in sealed]
        self.identity = {"machine": self.name, "log": self.state.origin}

    async def enrol(self):
        request = {"machine": self.name, "by": "ada", "enrol": self.enrolment}
        return await self.office.ask(record_api.ENROL, **request)

    def write(self, *bodies):
        self.state, sealed = sequencing.extend(self.state, self.signer, [*map(Draft, bodies)])
        self.lines += [each.line.decode() for each in sealed]

    def say(self, text, **fields):
        said = {"kind": "report", "source": "guard", "machine": self.name, "text": text}
        self.write(Event(at=now(), **said | fields).body())

    async def send(self, start=0, seen=0):
        lines = self.lines[start:]
        return await self.office.ask(record_api.SUBMIT, **self.identity, lines=lines, seen=seen)
