"""Passes a revocation on to the agents that hold cards derived from the revoked one."""

from perdure_bus.patience import Patience
from perdure_contracts import executor_api as api
from perdure_contracts.entries import Recall
from perdure_contracts.holdings import Loan
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_executor.driver import Driver
from perdure_replay.holdings import to_recall


async def send(driver: Driver) -> None:
    """Until each holder has logged it. The agent stays due meanwhile, so a crash only delays it."""
    journal = driver.journal
    await journal.committed()
    async with driver.calls.traffic.lending:
        for loan in to_recall(journal.state.holdings):
            await Patience(when=lambda error: isinstance(error, Refusal))(recall, driver, loan)
            journal.add(Recall(id=loan.id))
    await journal.committed()


async def recall(driver: Driver, loan: Loan) -> None:
    request = api.RevokeRequest(agent=loan.to, id=loan.id, by=str(driver.journal.agent))
    try:
        await driver.node.roster.ask(AgentId.parse(loan.to), api.REVOKE, request)
    except Refusal as refusal:
        if refusal.code is not Code.NOT_FOUND:  # The card never arrived, or its holder is deleted.
            raise
