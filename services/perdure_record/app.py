"""The record service's wiring."""

import contextlib
import uuid
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.models import NameFinder
from perdure_bus.policy import PolicyFollower
from perdure_bus.postgres import Database
from perdure_bus.redaction import RedactorFollower
from perdure_bus.service import Service
from perdure_bus.storage import Storage
from perdure_contracts import backtests
from perdure_contracts import record_api as api
from perdure_ledger.signing import signer_of
from perdure_record.backtests.runs import Runs
from perdure_record.checking import Checker
from perdure_record.cleaning import Cleaner
from perdure_record.log import Log
from perdure_record.projection import Projection
from perdure_record.reading import Reader
from perdure_record.recorder import Recorder
from perdure_record.schema import SCHEMA
from perdure_record.search import Search
from perdure_record.settings import Settings
from perdure_record.submissions import Submissions


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings, broker = service.settings, service.broker
    storage = await Storage.open(service.nats)
    former = settings.record_former_key
    log = Log(
        storage,
        uuid.uuid4().hex[:12],
        signer_of(settings.record_key.get_secret_value()),
        signer_of(former.get_secret_value()) if former else None,
    )
    policy = PolicyFollower(storage, settings.policy_public_key)
    redactors = RedactorFollower(storage, policy, settings.redaction_key, settings.secrets_key)
    cleaner = Cleaner(redactors.current, NameFinder(service.nats))
    recorder = Recorder(storage, log, cleaner, settings.policy_public_key)
    reader = Reader(log, recorder)
    submissions = Submissions(storage.messages, log, cleaner, reader)
    async with Database.open(settings.database_url, SCHEMA) as database:
        index = Projection(database, storage, log)
        rpc.answer(broker, api.NOTE, submissions.note)
        rpc.answer(broker, api.ENROL, submissions.enrol)
        rpc.answer(broker, api.REVOKE, submissions.revoke)
        rpc.answer(broker, api.SUBMIT, submissions.submit)
        rpc.answer(broker, api.SEARCH, Search(database, log, recorder, index, cleaner).search)
        rpc.answer(broker, api.SHOW, reader.show)
        rpc.answer(broker, api.READ, reader.read)
        rpc.answer(broker, api.CHECKPOINT, reader.checkpoint)
        rpc.answer(broker, api.PROVE, reader.prove)
        rpc.answer(broker, api.EXTENDS, reader.extends)
        rpc.answer(broker, api.KEYS, reader.keys)
        rpc.answer(broker, api.VERIFY, Checker(reader).verify)
        runs = Runs(storage.messages, log, recorder, database, index, settings.policy_public_key)
        rpc.answer(broker, backtests.BEGIN, runs.begin)
        rpc.answer(broker, backtests.NEXT, runs.next, executor=log.replica)
        service.spawn(runs.keep())
        service.spawn(recorder.keep())
        service.spawn(index.keep())
        await broker.start()
        yield
        # These must stop before the database that they use is closed.
        await service.close()
