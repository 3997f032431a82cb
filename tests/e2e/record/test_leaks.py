"""Secrets of every kind go through agents. None may come out of the record, or of a service."""

import contextlib

import httpx

import perdure
from perdure._holds import Holds
from perdure_bus import rpc
from perdure_bus.messages import Messages
from perdure_cli.stack.home import Home
from perdure_contracts.base import now
from perdure_contracts.record import Event
from perdure_contracts.record_api import NOTE, Note
from perdure_contracts.streams import RECORD
from tests.e2e.record.conftest import METRICS_TOKEN
from tests.e2e.record.reading import events
from tests.integration.oplog.cluster import execute
from tests.integration.oplog.otlp_collector import run_collector
from tests.support.apps import unique
from tests.support.planted import Planted, as_text, leaks, planted
from tests.support.waiting import eventually

CODE = """
import os, perdure

@perdure.tool
async def echo(text: str, amount: int = 0) -> dict:
    return {"said": text, text.splitlines()[0]: [text]}

@perdure.tool
async def fail(text: str) -> None:
    raise ValueError(text)

class Base:
    async def tell(self, texts: list[str]) -> list:
        print(*texts)
        results = [await echo(text) for text in texts]
        await fail(texts[0])

    async def ask(self, text: str) -> dict:
        return await echo(text, 900)

    async def crash(self) -> None:
        os._exit(1)

@perdure.agent
class Teller(Base): pass

@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Passer(Base): pass
"""
MANIFEST = """
agents:
  Teller: {tools: {echo: {}, fail: {}}}
  Passer: {tools: {echo: {}, fail: {}}}
"""


async def test_no_planted_secret_is_in_the_record_or_in_a_services_output(
    watched, remote, record, receiver
):
    stored = unique("horse-battery-")
    await remote.set_secret(unique(), stored)
    secrets = [*planted(), Planted("stored", stored, stored)]
    everything, app = as_text(secrets), await remote.deploy_code(CODE, MANIFEST)
    # One that fits in the log, and one that goes to the object store.
    texts = [everything, "filler\n" * 20_000 + everything]
    in_names = {each.kind: each.text for each in secrets if "\n" not in each.text}
    for agent_type in ("Teller", "Passer"):
        with contextlib.suppress(perdure.InvocationFailed):
            await remote.agent(f"{app}/{agent_type}").call("tell", texts=texts)
    named = [remote.agent(f"{app}/Teller", text) for text in in_names.values()]
    for agent in named:
        await agent.send("tell", texts=[agent.id])
    await named[0].send("ask", text=everything)
    (hold,) = await named[0].logged("hold")
    await eventually(lambda: events(remote, hold=hold["id"], kind="hold"))
    await Holds(remote).decide(hold["id"], "deny", in_names["password"])
    await named[1].send("crash")
    await named[1].logged("crash")  # The executor's own log now names it.
    for agent in named:
        await agent.logged("finish")
    await record.correct(0, as_text(secrets[::4]))

    async with watched.nats() as nats:
        said = {"session": named[0].id, "name": in_names["github_token"], "text": everything}
        alert = Note(id=app, event=Event(kind="alert", action=app, at=now(), **said))
        await rpc.ask(nats, NOTE, alert)
    await eventually(lambda: any(app.encode() in body for *_, body in receiver.requests))
    found = await events(remote, text=app, kind="result")
    assert sum(event.outcome == "error" for event in found) >= len(named) + 2
    ports, url = Home(watched.home).state().ports, watched.env_of("record")["PERDURE_DATABASE_URL"]
    async with watched.nats() as nats:
        stream = b"".join([message.body async for message in Messages(nats).each(RECORD)])
    rows = await execute(url, "SELECT *, convert_from(body, 'UTF8') FROM record.entries")
    words = await execute(url, "SELECT words::text FROM record.runs")
    async with httpx.AsyncClient(trust_env=False) as web:
        services = ("record", "executor-1", "oplog", "reviewer", "policy", "gateway")
        login = {"Authorization": f"Bearer {METRICS_TOKEN}"}
        addresses = (f"http://127.0.0.1:{ports[name]}/metrics" for name in services)
        metrics = [
            (await web.get(each, headers=login)).raise_for_status().text for each in addresses
        ]
    with run_collector() as collector:
        watched.cli("record", "export", "--otlp", collector.url)
    table = watched.cli("record", "export", "-", "--csv").stdout
    assert app in table
    assert any(app in each.body.string_value for each in collector.logs())
    places = {
        "csv": table,
        "otlp": b"".join(body for *_, body in collector.requests),
        "webhook": b"".join(body for *_, body in receiver.requests),
        "stream": stream,
        "tables": [tuple(row) for row in (*rows, *words)],
        "export": watched.cli("record", "export", "-").stdout,
        "logs": [log.read_text(errors="replace") for log in watched.home.glob("logs/*.log")],
        "metrics": metrics,
    }
    assert {place: leaks(secrets, held) for place, held in places.items()} == {
        p: [] for p in places
    }
    assert len(leaks(secrets, await named[0].log())) == len(secrets)  # The oplog is exact.
