"""Putting holds to the reviewer agent: one agent for each hold, deleted once it has answered."""

import asyncio
import json
import secrets
from functools import partial

from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.holds import REVIEWER_APP, Hold, HoldRequest
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import storable
from perdure_contracts.policy import ReviewerModel
from perdure_reviewer import life, questions
from perdure_reviewer.hosting import Hosting
from perdure_reviewer.questions import Opinion
from perdure_reviewer.store import Store

_OFF = Opinion("pass", "The reviewer agent was turned off.")
_SLOW = Opinion("pass", "The reviewer agent did not answer in time.")


class Reviews:
    def __init__(self, store: Store, hosting: Hosting) -> None:
        self._store = store
        self._hosting = hosting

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
        await self._hosting.delete(agent)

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
        result = await self._hosting.ask(agent, model, question)
        if result.error:
            return _failed(f"{result.error.type}: {result.error.message}")
        if await self._model() is None:
            return _OFF
        if not isinstance(result.result, str):
            return questions.GARBLED
        return questions.opinion_in(json.loads(result.result))

    async def _model(self) -> ReviewerModel | None:
        return (await self._hosting.settings()).reviewer


def _failed(why: str) -> Opinion:
    return Opinion("pass", storable(f"The reviewer agent failed. {why}", limits.HOLD_NOTE_CHARS))
