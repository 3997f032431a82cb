"""Real gateways on real NATS, with an executor that answers as each test tells it to."""

import asyncio
import contextlib

import httpx
import nats
import pytest

from perdure_contracts.endpoints import PROBLEM_HEADER
from perdure_contracts.executor_api import PRESENCE, ROLL_CALL, Presence, Progress
from perdure_contracts.problems import Problem
from tests.support.servers import run_nats
from tests.support.services import free_port, run_service

ADMIN_TOKEN = "the-admin-token-of-these-gateways"


@pytest.fixture(scope="module")
def bus(postgres_server):
    database = {"PERDURE_DATABASE_URL": postgres_server.create_database()}
    with run_nats() as server, run_service("oplog", server.env | database):
        yield server


@pytest.fixture(scope="module")
def run_gateway(bus):
    @contextlib.contextmanager
    def run(extra=()):
        with free_port() as port:
            settings = {
                "PERDURE_HTTP_PORT": port,
                "PERDURE_ADMIN_TOKEN": ADMIN_TOKEN,
                "PERDURE_METRICS_TOKEN": "metrics",
                "PERDURE_WEBHOOK_KEY": "hooks",
            } | dict(extra)
            with run_service("gateway", bus.env | settings) as service:
                service.url = f"http://127.0.0.1:{settings['PERDURE_HTTP_PORT']}"
                yield service

    return run


@pytest.fixture(scope="module")
def gateway(run_gateway):
    with run_gateway() as service:
        yield service


@pytest.fixture
async def web(gateway):
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    options = {"headers": headers, "timeout": None, "trust_env": False}
    async with httpx.AsyncClient(base_url=gateway.url, **options) as client:
        yield client


@pytest.fixture
async def connection(bus):
    client = await nats.connect(bus.url, user=bus.user, password=bus.password)
    yield client
    await client.close()


class ScriptedExecutor:
    """Gives `.reply` to every request, and lists the endpoints that were `.asked`."""

    def __init__(self, connection):
        self.connection = connection
        self.reply = Progress()
        self.asked = []

    async def announce(self, _=None):
        await self.connection.publish(PRESENCE, Presence(executor="e").model_dump_json().encode())

    async def answer(self, message):
        if (endpoint := message.subject.rpartition(".")[2]) != "probe":
            self.asked.append(endpoint)
            await asyncio.sleep(0.01)  # A very short long poll.
        headers = {PROBLEM_HEADER: self.reply.code} if isinstance(self.reply, Problem) else None
        body = self.reply.model_dump_json().encode()
        await self.connection.publish(message.reply, body, headers=headers)


@pytest.fixture
async def executor(connection, gateway):
    scripted = ScriptedExecutor(connection)
    await connection.subscribe("executor.e.*", cb=scripted.answer)
    await connection.subscribe(ROLL_CALL, cb=scripted.announce)

    async def keep_announcing():
        while True:
            await scripted.announce()
            await asyncio.sleep(0.1)

    task = asyncio.create_task(keep_announcing())
    yield scripted
    task.cancel()
