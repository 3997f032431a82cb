"""Putting holds to the reviewer agent: one agent for each hold, deleted once it has answered."""

import asyncio
import json
import logging
import secrets
from functools import cached_property, partial
from typing import TYPE_CHECKING

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_bus.roster import Roster
from perdure_bus.storage import Storage
from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.holds import REVIEWER_APP, Hold, HoldRequest
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result, storable
from perdure_contracts.policy import ReviewerModel
from perdure_contracts.problems import Code, Refusal
from perdure_gate import bundles
from perdure_reviewer import life, questions
from perdure_reviewer.questions import Opinion
from perdure_reviewer.store import Store

if TYPE_CHECKING:
    from perdure_bus.policy import PolicyFollower

log = logging.getLogger(__name__)

_CALLER = "the reviewer service"
"""No token can have this name."""
_OFF = Opinion("pass", "The reviewer agent was turned off.")
_SLOW = Opinion("pass", "The reviewer agent did not answer in time.")


class Reviews:
    def __init__(
        self, nats: Client, storage: Storage, roster: Roster, store: Store, policy_key: str | None
    ) -> None:
        self._nats = nats
        self._storage = storage
        self._roster = roster
        self._store = store
        self._policy_key = policy_key
        self._deploying = asyncio.Lock()

    async def assign(self, request: HoldRequest) -> str | None:
        """A name for the agent that is to review a new hold, if one is. Nobody can guess it."""
        handed_over = any(ask.decider == "reviewer" for ask in request.terms.asks)
        its_own = request.credential.startswith(f"agent:{REVIEWER_APP}/")
        if handed_over and not its_own and await self._model():
            return secrets.token_hex(16)
        return None

    async def see_through(self, hold_id: str) -> None:
        """Act on the agent's answer, and delete it. It may be repeated, also by other replicas."""
        if (hold := await self._store.advance(hold_id)) is None or hold.review is None:
            return
        agent = AgentId(REVIEWER_APP, questions.AGENT_TYPE, hold.review)
        if hold.is_under_review:
            opinion = await self._opinion_in_time(agent, hold)
            await self._store.advance(hold_id, partial(life.reviewed, opinion))
        try:
            order = api.ControlRequest(agent=str(agent), by=_CALLER)
            await self._roster.ask(agent, api.DELETE, order)
        except Refusal as refusal:
            if refusal.code is not Code.NOT_FOUND:
                raise

    async def _opinion_in_time(self, agent: AgentId, hold: Hold) -> Opinion:
        if (seconds := (life.review_deadline(hold) - now()) / SECOND) <= 0:
            return _SLOW
        try:
            async with asyncio.timeout(seconds):
                return await Patience()(self._opinion, agent, hold)
        except TimeoutError:
            return _SLOW
        except Exception as error:  # noqa: BLE001 - whatever went wrong, a person decides
            return _failed(rpc.as_problem(error).detail)

    async def _opinion(self, agent: AgentId, hold: Hold) -> Opinion:
        if (model := await self._model()) is None:
            return _OFF
        if (question := questions.question(model, hold)) is None:
            return questions.TOO_LARGE
        await self._deploy(model)
        result = await self._invoke(agent, question)
        if result.error:
            return _failed(f"{result.error.type}: {result.error.message}")
        if await self._model() is None:
            return _OFF
        if not isinstance(result.result, str):
            return questions.GARBLED
        return questions.opinion_in(json.loads(result.result))

    async def _invoke(self, agent: AgentId, question: str) -> Result:
        # Always INVOKE, never AWAIT: it refuses a key that was used with any other question.
        request = api.InvokeRequest(
            agent=str(agent),
            key=agent.name,
            method=questions.METHOD,
            args=await self._storage.blobs.payload(question),
            caller=_CALLER,
            wait=limits.LONG_POLL_SECONDS,
        )
        while True:
            progress = await self._roster.ask(agent, api.INVOKE, request, request.wait)
            if progress.finished:
                return progress.finished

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

    async def _model(self) -> ReviewerModel | None:
        try:
            policy = await self._follower.latest()
        except Refusal as unusable:
            log.warning("The reviewer agent is off. %s", unusable.detail)
            return None
        return policy.settings.reviewer

    @cached_property
    def _follower(self) -> "PolicyFollower":
        # Imported late: it brings the rule engine, and most workspaces never come here.
        from perdure_bus.policy import PolicyFollower

        return PolicyFollower(self._storage, self._policy_key)


def _failed(why: str) -> Opinion:
    return Opinion("pass", storable(f"The reviewer agent failed. {why}", limits.HOLD_NOTE_CHARS))
