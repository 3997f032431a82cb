"""A copy of an agent's files, with a worker of its own, for one run of a tool or a middleware."""

import asyncio
from typing import Self

from perdure._hosting import trees
from perdure_contracts.files import Change
from perdure_executor.calls.context import Caller
from perdure_executor.workers.pool import Purpose
from perdure_gate.cards import Wallet
from perdure_sandbox.worker import is_scaffolding


class FileCopy:
    def __init__(self, caller: Caller, purpose: Purpose) -> None:
        self._caller = caller
        self._purpose = purpose
        self._folder = caller.node.scratch.folder()

    async def __aenter__(self) -> Self:
        node, agent = self._caller.node, self._caller.journal.agent
        try:
            self._before = await self._caller.with_files(lambda tree: tree.copy_to(self._folder))
            self.worker = await node.pool.dedicate(self._purpose, agent, self._folder)
        except BaseException:
            node.scratch.discard(self._folder)
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._caller.node.pool.release(self.worker)
        self._caller.node.scratch.discard(self._folder, after=self.worker.exited)

    async def changes(self, wallet: Wallet) -> list[Change]:
        self.worker.kill()  # Nothing that it started may still be writing.
        await self.worker.exited.wait()
        tree = trees.Tree(self._folder, is_scaffolding)
        changes = await asyncio.to_thread(tree.changes_since, self._before)
        trees.check_changes(changes, wallet)
        return changes
