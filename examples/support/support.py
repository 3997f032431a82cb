"""A Pydantic AI agent that handles refunds. Kill it at any point, and it goes on from there.

perdure secret set openai --host api.openai.com
perdure deploy examples/support
perdure invoke Support/ada chat '{"message": "Order A-17 came broken. Refund it, please."}'
"""

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import perdure

REFUND_LIMIT = 100


class Order(BaseModel):
    item: str
    price: int


ORDERS = {"A-17": Order(item="teapot", price=40), "B-52": Order(item="espresso machine", price=900)}


@perdure.tool
def look_up_order(order: str) -> Order | None:
    """Find an order by its number."""
    return ORDERS.get(order)


@perdure.tool
def refund(order: str, amount: int) -> str:
    """Pay an amount back to whoever placed the order."""
    # A payment provider that is given this key pays once, however often the tool runs.
    return f"Refunded {amount} for {order}, under the reference {perdure.idempotency_key()}."


@perdure.middleware("refund-limit")
async def refund_limit(call: perdure.Call, underlying: perdure.Underlying) -> object:
    if call.args["amount"] > REFUND_LIMIT:
        raise perdure.Denied(f"A refund of more than {REFUND_LIMIT} needs a person.")
    return await underlying(call)


assistant = Agent(
    OpenAIChatModel("gpt-5.4", provider=OpenAIProvider(api_key=perdure.secret("openai"))),
    instructions="You help a shop's customers. Look an order up before you refund it.",
    tools=[look_up_order, refund],
)


@perdure.agent
class Support:
    """One customer's conversation."""

    def __init__(self) -> None:
        self.history: list[ModelMessage] = []

    async def chat(self, message: str) -> str:
        """Answer the customer's next message."""
        run = await assistant.run(message, message_history=self.history)
        self.history = run.all_messages()
        return run.output
