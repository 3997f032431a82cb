"""Visiting the agents whose logs have a new snapshot or tombstone.

The index only says where to look. What may go is decided from the log itself.
"""

import logging

from perdure_bus.postgres import Connection, Database
from perdure_bus.record import recorded
from perdure_bus.storage import Storage
from perdure_contracts.frames import BrokenChain, NewerFormat
from perdure_contracts.names import AgentId
from perdure_oplog.archiver import Archiver
from perdure_oplog.retention import retention_of, within_record

log = logging.getLogger(__name__)

# At random, so that replicas share the work, and no agent can keep the others from their turn.
_WAITING = """
    SELECT agent, base, first FROM chores JOIN agents USING (agent) ORDER BY random() LIMIT 10000
"""
_DONE = "DELETE FROM chores WHERE (agent, base) = ($1, $2)"
# A part at a time, since a statement has a time limit and a log has none.
_FORGET = """
    DELETE FROM {0} WHERE agent = $1
    AND index < least($2, (SELECT min(index) + 20000 FROM {0} WHERE agent = $1))
"""


class Chores:
    def __init__(self, database: Database, storage: Storage, least_entries: int) -> None:
        self._database = database
        self._storage = storage
        self._archiver = Archiver(storage, least_entries)

    async def do_round(self) -> None:
        chores = await self._database.read(lambda connection: connection.fetch(_WAITING))
        positions = await recorded(self._storage.messages) if chores else {}
        for name, base, first in chores:
            await self._visit(name, base, first, positions)

    async def _visit(self, name: str, base: int, first: int, positions: dict[str, int]) -> None:
        agent, is_done = AgentId.parse(name), True
        try:
            wanted = await retention_of(self._storage, agent)
            if allowed := await within_record(self._storage, agent, wanted, positions):
                await self._archiver.apply(agent, allowed)
            is_done = allowed == wanted
        except (BrokenChain, NewerFormat) as error:
            log.warning(
                "The log of %s is left as it is, because it cannot be read: %s", name, error
            )
        if first:
            for table in ("entries", "invocations"):
                await self._forget(table, name, first)
        if is_done:
            await self._database.write(lambda connection: connection.execute(_DONE, name, base))

    async def _forget(self, table: str, name: str, first: int) -> None:
        """Drop a deleted agent's rows, which queries have been passing over."""

        async def delete_some(connection: Connection) -> bool:
            return await connection.execute(_FORGET.format(table), name, first) != "DELETE 0"

        while await self._database.write(delete_some):
            pass
