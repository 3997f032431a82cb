"""A Temporal worker behind FastAPI. They share a process, so that workflows can start eagerly."""

import asyncio
import contextlib
import os
import uuid
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from temporal_workflow import Steps
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker
from work import RESULT, knock


class Order(BaseModel):
    steps: int
    door: int = 0


@activity.defn
async def step() -> str:
    return RESULT


@activity.defn
async def last_step(door: int) -> None:
    knocking = asyncio.ensure_future(asyncio.to_thread(knock, door))
    while not knocking.done():
        activity.heartbeat()
        await asyncio.wait([knocking], timeout=0.25)


@contextlib.asynccontextmanager
async def working(app: FastAPI) -> AsyncIterator[None]:
    client = app.state.client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    async with Worker(client, task_queue="bench", workflows=[Steps], activities=[step, last_step]):
        yield


app = FastAPI(lifespan=working)


@app.post("/run")
async def run(order: Order, local: bool = False) -> int:
    return await app.state.client.execute_workflow(
        Steps.run,
        args=[order.steps, order.door, local],
        id=uuid.uuid4().hex,
        task_queue="bench",
        request_eager_start=True,
    )


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]), log_level="warning", timeout_keep_alive=600)
