"""Moving many agents to a revision, or finding out whether they could be moved."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from perdure.errors import RequestError
from perdure_contracts import limits

if TYPE_CHECKING:
    from perdure._api import Api


class Outcome(NamedTuple):
    agent: str
    previous: str | None = None
    revision: str | None = None
    changed_results: int = 0
    error: str | None = None


class Move(NamedTuple):
    revision: str | None
    how: str = "replay"
    dry_run: bool = False

    async def one(self, api: "Api", agent: str) -> Outcome:
        try:
            done = await api.update(agent, self.revision, self.how, self.dry_run)
        except RequestError as error:
            return Outcome(agent, error=error.detail)
        return Outcome(agent, done["previous"], done["revision"], done["changed_results"])

    async def each(
        self, api: "Api", app: str | None, agent_type: str | None, tell: Callable[[Outcome], None]
    ) -> list[Outcome]:
        """A few agents at a time, carrying on past those that fail. `tell` hears of each."""
        waiting = iter([each["agent"] async for each in api.agents(app=app, type=agent_type)])
        outcomes = []

        async def work() -> None:
            for agent in waiting:
                outcomes.append(outcome := await self.one(api, agent))
                tell(outcome)

        await asyncio.gather(*(work() for _ in range(limits.UPDATES_AT_ONCE)))
        return sorted(outcomes, key=lambda outcome: outcome.agent)

    def describe(self, outcome: Outcome) -> str:
        agent, previous, revision, changed, error = outcome
        if error:
            text = error if error.startswith(f"{agent} ") else f"{agent}: {error}"
            return text.replace("\n", "\n    ")
        if previous == revision:
            return f"{agent} is already on revision {revision}."
        text = f"{agent} {'can move' if self.dry_run else 'moved'} from {previous} to {revision}."
        if changed:
            text += f" {changed} of its past invocations would now return something else."
        return text


def is_news(outcome: Outcome) -> bool:
    return bool(outcome.error or outcome.changed_results)


def failures(outcomes: list[Outcome]) -> int:
    return sum(outcome.error is not None for outcome in outcomes)
