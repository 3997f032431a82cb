"""The service's own app: deploying it, and asking and deleting its agents."""

import asyncio
import logging
from functools import cached_property
from typing import TYPE_CHECKING

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.roster import Roster
from perdure_bus.storage import Storage
from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.holds import REVIEWER_APP
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.policy import ReviewerModel, Settings
from perdure_contracts.problems import Code, Refusal
from perdure_gate import bundles
from perdure_reviewer import questions

if TYPE_CHECKING:
    from perdure_bus.policy import PolicyFollower

log = logging.getLogger(__name__)

_CALLER = "the reviewer service"
"""No token can have this name."""


class Hosting:
    def __init__(
        self, nats: Client, storage: Storage, roster: Roster, policy_key: str | None
    ) -> None:
        self._nats = nats
        self._storage = storage
        self._roster = roster
        self._policy_key = policy_key
        self._deploying = asyncio.Lock()

    async def settings(self) -> Settings:
        try:
            return (await self._follower.latest()).settings
        except Refusal as unusable:
            log.warning("The reviewer agent is off. %s", unusable.detail)
            return Settings()

    async def ask(self, agent: AgentId, model: ReviewerModel, question: str) -> Result:
        """An agent is asked once, however often and by however many replicas this is called."""
        await self._deploy(model)
        # Always INVOKE, never AWAIT: it refuses a key that was used with any other question.
        request = api.InvokeRequest(
            agent=str(agent),
            key=agent.name,
            method=questions.METHODS[agent.type],
            args=await self._storage.blobs.payload(question),
            caller=_CALLER,
            wait=limits.LONG_POLL_SECONDS,
        )
        while True:
            progress = await self._roster.ask(agent, api.INVOKE, request, request.wait)
            if progress.finished:
                return progress.finished

    async def delete(self, agent: AgentId) -> None:
        try:
            order = api.ControlRequest(agent=str(agent), by=_CALLER)
            await self._roster.ask(agent, api.DELETE, order)
        except Refusal as refusal:
            if refusal.code is not Code.NOT_FOUND:
                raise

    async def _deploy(self, model: ReviewerModel) -> None:
        """Unless exactly this app is the current one."""
        files = questions.app_files(model)
        async with self._deploying:
            current = await self._storage.apps.get(REVIEWER_APP)
            if current is None or current.id != bundles.revision_id(files):
                request = api.DeployRequest(
                    bundle=await self._storage.blobs.put(bundles.pack(files)), by="service:reviewer"
                )
                await rpc.ask(self._nats, api.DEPLOY, request, timeout=limits.SLOW_REQUEST_SECONDS)

    @cached_property
    def _follower(self) -> "PolicyFollower":
        # Imported late: most workspaces never come here.
        from perdure_bus.policy import PolicyFollower

        return PolicyFollower(self._storage, self._policy_key, judges=False)
