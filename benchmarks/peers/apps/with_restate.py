"""A Restate service, its lightest kind of handler. granian serves it over HTTP/2."""

import restate
from work import RESULT, knock

service = restate.Service("Bench")


async def step() -> str:
    return RESULT


@service.handler()
async def run(context: restate.Context, order: dict[str, int]) -> int:
    received = 0
    for _ in range(order["steps"]):
        received += len(await context.run_typed("step", step))
    if order["door"]:
        await context.run_typed("last step", knock, port=order["door"])
    return received


app = restate.app([service])
