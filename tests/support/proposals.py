import asyncio
import secrets

from perdure_bus.storage import Storage
from perdure_contracts.backtests import Page, Summary
from perdure_contracts.proposals import Proposal, ProposedRule
from perdure_reviewer.watch import Place, Watch
from tests.support.servers import off_loop


def store_a_proposal(stack, state, **fields):
    """The id of a new one, as an investigator and a person would have left it."""
    name, rule = secrets.token_hex(10), ProposedRule(id="never", when="false", action="flag")
    backtest = Page(summary=Summary(matches={rule.id: 0}))
    usual = {"at": 0, "session": "", "flags": [], "rule": rule, "backtest": backtest}
    proposal = Proposal(id=name, state=state, **usual | fields)

    async def store():
        async with stack.nats() as nats:
            await Watch(await Storage.open(nats)).write(Place(f"proposal.{name}"), proposal)

    off_loop(asyncio.run, store())
    return name
