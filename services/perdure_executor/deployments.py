"""Deploying an app, and fetching the revisions that agents run on."""

import asyncio
import time

from perdure._hosting.deployment import Deployment
from perdure._signatures import accept_plain
from perdure_bus.storage import Storage
from perdure_contracts.base import now
from perdure_contracts.executor_api import DeployRequest
from perdure_contracts.frames import BrokenChain
from perdure_contracts.manifest import MANIFEST_FILE, Manifest
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.revisions import Definitions, Revision
from perdure_contracts.worker import Check, Checked, Describe, Described, Done, FromWorker, Message
from perdure_executor.scratch import Scratch
from perdure_executor.workers.pool import ImportFailed, Pool, Purpose
from perdure_executor.workers.process import WorkerLost
from perdure_gate import bundles
from perdure_gate.manifest import load_manifest
from perdure_replay.admission import check_method, check_type
from perdure_sandbox.scaffolding import RESERVED

_FRESH_SECONDS = 0.2
"""How long an executor takes an app's current revision as known."""


class Deployments:
    def __init__(self, storage: Storage, pool: Pool, scratch: Scratch) -> None:
        self._storage = storage
        self._pool = pool
        self._scratch = scratch
        self._known: dict[str, Deployment] = {}
        self._current: dict[str, tuple[float, str]] = {}
        self._plain: dict[tuple[Deployment, str, str], dict[str, str]] = {}
        """The methods whose arguments need no worker, as a worker has said."""
        self._fetching = asyncio.Lock()

    async def deploy(self, request: DeployRequest) -> Revision:
        files = await asyncio.to_thread(
            bundles.unpack, await self._storage.blobs.get(request.bundle)
        )
        if MANIFEST_FILE not in files:
            raise Refusal(Code.INVALID, f"The bundle has no {MANIFEST_FILE} at its top.")
        loaded = await asyncio.to_thread(load_manifest, files[MANIFEST_FILE])
        loaded.check_sources(files)
        deployment = await self._unpack(bundles.revision_id(files), loaded.manifest, files)
        try:
            definitions = await self._describe(deployment)
            loaded.check_definitions(definitions)
        finally:
            self._scratch.discard(deployment.folder)
        revision = Revision(
            id=deployment.revision,
            deployed_at=now(),
            deployed_by=request.by,
            bundle=request.bundle,
            manifest=deployment.manifest,
            definitions=definitions,
        )
        await self._storage.revisions.put(f"{deployment.manifest.app}.{revision.id}", revision)
        if request.activate:
            await self._storage.apps.put(deployment.manifest.app, revision)
            await asyncio.sleep(_FRESH_SECONDS)  # Until no executor remembers the one before.
        return revision

    async def current(self, agent: AgentId, revision_id: str | None = None) -> Deployment:
        """The revision that a new agent would begin on, or else the one that is named."""
        if revision_id is None:
            revision_id = await self._current_id(agent.app)
        elif (
            not revision_id.isalnum()
            or not revision_id.isascii()
            or not await self._storage.revisions.get(f"{agent.app}.{revision_id}")
        ):
            raise Refusal(Code.NOT_FOUND, f'The app "{agent.app}" has no revision {revision_id!r}.')
        deployment = await self.get(agent.app, revision_id)
        check_type(agent, deployment.definitions.agents)
        return deployment

    async def _current_id(self, app: str) -> str:
        asked = time.monotonic()
        if (known := self._current.get(app)) and asked - known[0] < _FRESH_SECONDS:
            return known[1]
        if (revision := await self._storage.apps.get(app)) is None:
            raise Refusal(Code.NOT_FOUND, f'No app is named "{app}". Run `perdure deploy`.')
        self._current[app] = asked, revision.id
        return revision.id

    async def get(self, app: str, revision_id: str) -> Deployment:
        key = f"{app}.{revision_id}"
        if key not in self._known:
            async with self._fetching:
                if key not in self._known:
                    self._known[key] = await self._fetch(key)
        return self._known[key]

    async def check(self, deployment: Deployment, agent: AgentId, method: str, args: str) -> str:
        """The arguments as the method will receive them. Refuses what it could not take."""
        check_method(agent, method, deployment.definitions.agents[agent.type].methods)
        types = self._plain.get(name := (deployment, agent.type, method))
        if types is not None and (accepted := accept_plain(types, args)):
            return accepted
        question = Check(agent_type=agent.type, method=method, args=args)
        try:
            reply = await self._ask(
                Purpose(deployment, "definitions", agent.type, deployment.wallet(agent.type).cards),
                question,
            )
        except WorkerLost as lost:
            # Even a worker of its own counts as shared if what ended it was the fork server's end.
            code = Code.UNAVAILABLE if lost.shared else Code.INVALID
            raise Refusal(code, f"The worker that checked the arguments {lost}.") from None
        if not isinstance(reply, Checked):
            raise Refusal(Code.INVALID, _error_text(reply))
        if reply.plain is not None:
            self._plain[name] = reply.plain
        return reply.args

    async def _ask(self, purpose: Purpose, question: Message, *, alone: bool = False) -> FromWorker:
        worker = await (self._pool.dedicate(purpose) if alone else self._pool.share(purpose))
        try:
            return await worker.ask(question)
        except WorkerLost:
            if alone:
                raise
            return await self._ask(purpose, question, alone=True)
        finally:
            self._pool.release(worker)

    async def _describe(self, deployment: Deployment) -> Definitions:
        try:
            reply = await self._ask(Purpose(deployment, "definitions"), Describe(), alone=True)
        except ImportFailed as failed:
            raise Refusal(Code.INVALID, _explain_import(failed, deployment)) from None
        except WorkerLost as lost:
            raise Refusal(Code.INVALID, f"The worker that imported the app {lost}.") from None
        if not isinstance(reply, Described):
            raise Refusal(Code.INVALID, _error_text(reply))
        if not reply.definitions.agents:
            raise Refusal(Code.INVALID, "The app has no agents. Mark a class with @perdure.agent.")
        return reply.definitions

    async def _fetch(self, key: str) -> Deployment:
        revision = await self._storage.revisions.get(key)
        if revision is None:
            raise BrokenChain(f"its revision, {key}, is not stored")
        files = await asyncio.to_thread(
            bundles.unpack, await self._storage.blobs.get(revision.bundle)
        )
        deployment = await self._unpack(revision.id, revision.manifest, files)
        deployment.definitions = revision.definitions
        return deployment

    async def _unpack(
        self, revision: str, manifest: Manifest, files: dict[str, bytes]
    ) -> Deployment:
        deployment = Deployment(revision, manifest, self._scratch.folder())
        await asyncio.to_thread(deployment.write, files)
        return deployment


def _error_text(reply: FromWorker) -> str:
    if isinstance(reply, Done) and reply.result and reply.result.error:
        return reply.result.error.message
    return "The worker gave no usable answer."


def _explain_import(failed: ImportFailed, deployment: Deployment) -> str:
    traceback = failed.error.traceback
    for folder in (deployment.folder, f"/{RESERVED}/code"):
        traceback = traceback.replace(f"{folder}/", "")
    if failed.error.type == "ModuleNotFoundError":
        traceback += "Packages come from the executor's Python environment. Install it there."
    elif "environ" in traceback or "API_KEY" in traceback:
        traceback += (
            "An app has none of your shell's variables. Put a setting under `env:` in "
            f"{MANIFEST_FILE}, for each agent type, and pass a key as perdure.secret(NAME)."
        )
    return f"The app cannot be imported.\n{traceback.rstrip()}"
