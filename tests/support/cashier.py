"""An agent whose calls give the record something to show, and the rules something to judge."""

CODE = """
import perdure

@perdure.tool
async def refund(amount: int, note: str) -> str:
    return f"Refunded {amount}. {note}"

@perdure.agent
class Cashier:
    def __init__(self, name: str) -> None: ...

    async def pay(self, amounts: list[int], note: str = "") -> list[str]:
        answers = []
        for amount in amounts:
            try:
                answers.append(await refund(amount=amount, note=note))
            except perdure.Denied as denial:
                answers.append(f"Denied: {denial}")
        return answers
"""


async def deploy_cashiers(api):
    """Return the app and type, for `api.agent`."""
    app = await api.deploy_code(CODE, "agents: {Cashier: {tools: {refund: {}}}}")
    return f"{app}/Cashier"
