"""A DBOS workflow behind FastAPI. Plain functions: its async ones hand each write to a thread."""

import os

import uvicorn
from dbos import DBOS
from fastapi import FastAPI
from pydantic import BaseModel
from work import RESULT, knock

app = FastAPI()


class Order(BaseModel):
    steps: int
    door: int = 0


@DBOS.step()
def step() -> str:
    return RESULT


@DBOS.step()
def last_step(door: int) -> None:
    knock(door)


@DBOS.workflow()
def workflow(steps: int, door: int) -> int:
    received = sum(len(step()) for _ in range(steps))
    if door:
        last_step(door)
    return received


@app.post("/run")
def run(order: Order) -> int:
    return workflow(order.steps, order.door)


if __name__ == "__main__":
    url = os.environ["DATABASE_URL"]
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "WARNING"})
    DBOS.launch()
    uvicorn.run(app, port=int(os.environ["PORT"]), log_level="warning", timeout_keep_alive=600)
