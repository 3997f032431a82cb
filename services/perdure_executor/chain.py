"""One attempt at a call: through its middleware to its tool, each in a worker of its own authority.

The chain is walked here, from the manifest. An agent names only the tool, so it cannot skip a link.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from perdure._hosting import trees
from perdure_contracts import limits
from perdure_contracts.entries import Admit, Denial, Log
from perdure_contracts.files import Change
from perdure_contracts.manifest import Authority
from perdure_contracts.payloads import Result, exceeds
from perdure_contracts.worker import Done, FromWorker, Noted, Proceed, Run, Stop
from perdure_executor import vetting
from perdure_executor.deployment import Deployment
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.workers.pool import Purpose
from perdure_executor.workers.process import Worker, WorkerLost
from perdure_gate.cards import Request
from perdure_replay.attempts import BAD_VALUE
from perdure_replay.state import OpenCall
from perdure_sandbox.worker import is_scaffolding

CopyFiles = Callable[[Path], Awaitable[trees.Fingerprints]]

_STOP_SECONDS = 1.0


class Chain:
    def __init__(
        self,
        node: Node,
        journal: Journal,
        deployment: Deployment,
        call: OpenCall,
        copy_files: CopyFiles,
        *,
        alone: bool,
    ) -> None:
        self.reached_tool = False
        self.changes: str | None = None
        self._node = node
        self._journal = journal
        self._deployment = deployment
        self._call = call
        self._copy_files = copy_files
        self._alone = alone
        self._middleware = deployment.manifest.chain(journal.agent.type, call.start.tool)
        self._copy: asyncio.Task[trees.Fingerprints] | None = None
        self._folder: Path | None = None
        self._writers: list[Worker] = []
        self._notes = 0

    async def run(self, args: str) -> Result:
        """Raises `WorkerLost` if any link's worker dies."""
        try:
            result = await self._link(0, args)
            if result.outcome == "ok" and self._copy:
                await self._collect_changes(await self._copy)
            return result
        except (trees.UnfitFiles, OSError) as error:
            return Result.failed("error", BAD_VALUE, f"The agent's files cannot be kept: {error}")
        finally:
            if self._copy:
                self._copy.cancel()
            if self._folder:
                last = self._writers[-1].exited if self._writers else None
                self._node.scratch.discard(self._folder, after=last)

    async def _link(self, position: int, args: str) -> Result:
        journal, start = self._journal, self._call.start
        run = Run(
            agent=str(journal.agent),
            tool=start.tool,
            args=args,
            idempotency_key=journal.state.idempotency_key(start.index),
        )
        authority: Authority
        if position < len(self._middleware):
            authority = self._middleware[position]
            run.middleware = authority.name
        else:
            authority = self._deployment.manifest.tool(journal.agent.type, start.tool)
            if self._middleware and not self._call.admitted:
                journal.add(Admit(start=start.index))
                await journal.committed()
        worker = await self._worker(authority)
        self.reached_tool |= run.middleware is None
        try:
            return await self._converse(worker, run, position)
        finally:
            self._node.pool.release(worker)

    async def _worker(self, authority: Authority) -> Worker:
        pool, agent = self._node.pool, self._journal.agent
        purpose = Purpose(self._deployment, "tools", agent.type, authority.network)
        if authority.filesystem_access == "denied":
            return await (pool.dedicate(purpose, agent) if self._alone else pool.share(purpose))
        if self._copy is None:
            self._folder = self._node.scratch.folder()
            self._copy = asyncio.ensure_future(self._copy_files(self._folder))
        await asyncio.shield(self._copy)
        self._writers.append(worker := await pool.dedicate(purpose, agent, self._folder))
        return worker

    async def _converse(self, worker: Worker, run: Run, position: int) -> Result:
        reply = worker.ask(run)
        rest: list[asyncio.Task[None]] = []

        def listen(message: Proceed | Noted) -> None:
            if isinstance(message, Noted) and vetting.is_sound_note(message.note):
                self._note(message.note)
            elif isinstance(message, Proceed) and run.middleware and vetting.is_value(message.args):
                rest.append(asyncio.create_task(self._proceed(worker, message, position, reply)))
            else:
                worker.kill("asked for something that it may not")

        worker.listeners[run.id] = listen
        try:
            answer = await reply
        except BaseException:
            _stop(worker, run)
            raise
        finally:
            del worker.listeners[run.id]
            for task in rest:
                task.cancel()
        if isinstance(answer, Done) and answer.result and vetting.is_sound_result(answer.result):
            return answer.result
        raise worker.kill("gave a reply that is not a result")

    async def _proceed(
        self, worker: Worker, request: Proceed, position: int, reply: asyncio.Future[FromWorker]
    ) -> None:
        try:
            result = await self._link(position + 1, request.args)
        except Exception as error:  # noqa: BLE001 - it ends the attempt, past the middleware
            if not reply.done():
                reply.set_exception(error)
        else:
            worker.tell(Done(id=request.id, result=result))

    def _note(self, note: Denial | Log) -> None:
        self._notes += 1
        if self._notes == limits.NOTES_AT_ONCE:
            note = Log(stream="stderr", text="[perdure] Too many lines at once: the rest are lost.")
        if (
            self._notes <= limits.NOTES_AT_ONCE
            and self._call.start.index in self._journal.state.calls
        ):
            note.start = self._call.start.index
            self._journal.add(note)

    async def _collect_changes(self, before: trees.Fingerprints) -> None:
        assert self._folder
        for worker in self._writers:  # Nothing that they started may still be writing.
            worker.kill()
            await worker.exited.wait()
        tree = trees.Tree(self._folder, is_scaffolding)
        if changes := await asyncio.to_thread(tree.changes_since, before):
            self._judge(changes)
            text = trees.CHANGES.dump_json(changes).decode()
            if exceeds(text, limits.VALUE_BYTES):
                size = limits.VALUE_BYTES * 3 // 4 // limits.MIB
                raise trees.UnfitFiles(f"One call may write {size} MiB. Use several calls.")
            self.changes = text

    def _judge(self, changes: list[Change]) -> None:
        """Whatever layers the tool's worker had, a change that the card forbids is not kept."""
        wallet = self._deployment.wallet(self._journal.agent.type)
        for change in changes:
            verb = "delete" if change.kind == "deleted" else "write"
            if not wallet.allows(Request("filesystem", verb, change.path)):
                raise trees.UnfitFiles(f"The card does not let the call {verb} {change.path}.")


def _stop(worker: Worker, run: Run) -> None:
    """Cancel a run. A worker in which it lingers gets no new work, and ends when its others do."""
    if not worker.alive or worker.retired:
        return
    worker.tell(Stop(id=run.id))
    stopped = worker.expect(run.id)

    def check() -> None:
        if stopped.cancel():
            worker.retired = True
            if not worker.users:
                worker.kill()
        else:
            with contextlib.suppress(WorkerLost):
                stopped.result()

    asyncio.get_running_loop().call_later(_STOP_SECONDS, check)
