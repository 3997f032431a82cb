"""The backtests that this replica has under way."""

import asyncio
import secrets
import time

from perdure_bus.messages import Messages
from perdure_bus.patience import is_passing
from perdure_bus.policy_stream import PolicyStream
from perdure_bus.postgres import Connection, Database
from perdure_contracts import limits
from perdure_contracts.backtests import Cursor, Order, Page
from perdure_contracts.policy import RuleSet
from perdure_contracts.problems import Code, Refusal
from perdure_record.backtests.messages import Brief
from perdure_record.backtests.run import Run
from perdure_record.log import Log
from perdure_record.projection import Projection
from perdure_record.recorder import Recorder
from perdure_record.search import indexed
from perdure_record.stretches import indexes_of_period


class Runs:
    def __init__(
        self,
        messages: Messages,
        log: Log,
        recorder: Recorder,
        database: Database,
        index: Projection,
        policy_key: str,
    ) -> None:
        self._messages = messages
        self._log = log
        self._recorder = recorder
        self._database = database
        self._index = index
        self._policy = PolicyStream(messages, policy_key)
        self._runs: dict[str, Run] = {}

    async def begin(self, order: Order) -> Page:
        if order.since is not None and order.until is not None and order.since >= order.until:
            raise Refusal(Code.INVALID, "The period is empty. Put `since` before `until`.")
        self._make_room()
        name = f"{self._log.replica}-{secrets.token_hex(16)}"
        run = self._runs[name] = Run(name, self._messages, self._log.batches)
        try:
            is_current = await self._recorder.level(time.monotonic() + limits.INDEX_WAIT_SECONDS)
            brief = Brief(order=order, revisions=await self._revisions())
            return await run.begin(brief, await self._indexes(order), is_current=is_current)
        except BaseException:
            self._forget(name)
            raise

    async def next(self, cursor: Cursor) -> Page:
        name, _, number = cursor.cursor.rpartition("-")
        if (run := self._runs.get(name)) is None:
            raise Refusal(
                Code.NOT_FOUND,
                "This backtest has failed, or was left unread for too long. Begin it again.",
            )
        try:
            return await run.page(int(number))
        except Exception as error:
            is_misled = isinstance(error, Refusal) and error.code is Code.CONFLICT
            if not (is_misled or is_passing(error)):
                self._forget(name)
            raise

    async def keep(self) -> None:
        try:
            while True:
                await asyncio.sleep(limits.BACKTEST_IDLE_SECONDS)
                for name, run in list(self._runs.items()):
                    is_paused = run.is_working and not run.has_rested(limits.BACKTEST_PAUSE_SECONDS)
                    if run.has_rested(limits.BACKTEST_IDLE_SECONDS) and not is_paused:
                        self._forget(name)
        finally:
            for name in list(self._runs):
                self._forget(name)

    def _make_room(self) -> None:
        """A reader may have stopped at a pager, or for good. It gives way only if it must."""
        working = {name: run for name, run in self._runs.items() if run.is_working}
        if len(working) < limits.BACKTESTS:
            return
        idle = [
            name for name, run in working.items() if run.has_rested(limits.BACKTEST_IDLE_SECONDS)
        ]
        if not idle:
            detail = f"{limits.BACKTESTS} backtests are under way. Try again when one has ended."
            raise Refusal(Code.OVERLOADED, detail)
        self._forget(min(idle, key=lambda name: working[name].used))

    def _forget(self, name: str) -> None:
        if run := self._runs.pop(name, None):
            run.end()

    async def _indexes(self, order: Order) -> range:
        """The worker looks at each entry's time, so these need only include the period."""
        size = tip.head.size if (tip := await self._log.refresh()) else 0
        if order.since is None and order.until is None:
            return range(size)

        async def read(connection: Connection) -> range:
            known = await indexed(connection, self._index)
            found = await indexes_of_period(connection, order.since, order.until)
            if known >= size:
                return range(found.start, min(found.stop, size))
            return range(min(found.start, known) if found else known, size)

        return await self._database.read(read)

    async def _revisions(self) -> dict[int, dict[str, str]]:
        await self._policy.check_keys()
        revisions: dict[int, dict[str, str]] = {}
        placed = await self._policy.newest(RuleSet)
        while placed and len(revisions) < limits.BACKTEST_REVISIONS:
            rule_set = placed.change
            revisions[rule_set.revision] = {rule.id: rule.fingerprint for rule in rule_set.rules}
            previous = rule_set.previous
            placed = await self._policy.first(RuleSet, previous - 1) if previous else None
        return revisions
