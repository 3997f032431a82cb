"""Reading the record back, as an auditor would who kept a checkpoint from before the faults."""

import asyncio
import tempfile
from functools import partial

from perdure._api import Api, Document
from perdure._record import Record
from perdure_cli.chaos.history import History
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_contracts import limits
from perdure_ledger.checkpoints import read_checkpoint
from perdure_ledger.exports import header_line
from perdure_ledger.verifying import verify


class Auditor:
    def __init__(self, api: Api, history: History) -> None:
        self._api = api
        self._history = history
        self._before: Document = {}

    async def keep_checkpoint(self) -> None:
        self._before = await Record(self._api).checkpoint()

    async def audit(self) -> None:
        """After the logs are read, so that the record has had all that they hold."""
        await patiently(self._verify, limits.CHAOS_REBUILD_SECONDS)
        for agent in self._history.logs:
            await patiently(partial(self._read_calls, agent), limits.CHAOS_REBUILD_SECONDS)

    async def _verify(self) -> None:
        standing = await (record := Record(self._api)).checkpoint()
        if not record.is_current:
            raise NotYet("The record has not caught up.")
        earlier = [read_checkpoint(self._before["checkpoint"])]
        with tempfile.TemporaryFile() as export:
            export.write(header_line(standing["checkpoint"]) + b"\n")
            async for page in record.pages(0, standing["size"]):
                export.write(page)
            export.seek(0)
            report = await asyncio.to_thread(verify, export, self._before["key"], earlier)
        self._history.record_fault = report.fault.detail if report.fault else None

    async def _read_calls(self, agent: str) -> None:
        record = Record(self._api)
        calls = [each["event"]["call_id"] async for each in record.search(agent=agent, kind="call")]
        if not record.is_current:
            raise NotYet("The record's index has not caught up.")
        self._history.recorded[agent] = calls
