import pytest

from perdure._policy import Policy
from perdure._record import Record
from tests.e2e.gate.governing import RULES
from tests.integration.oplog.otlp_collector import run_collector
from tests.support.apps import APPS, Remote
from tests.support.stack import stack_factory

METRICS_TOKEN = "sesame"


@pytest.fixture(scope="package")
def receiver():
    """Of the alerts' webhook. It notes each request, and answers with its `status`."""
    with run_collector() as server:
        server.status = 204
        yield server


@pytest.fixture(scope="package")
def watched(receiver):
    """A stack of its own, since rules hold for a whole workspace and tests stop its services."""
    with stack_factory() as new_stack:
        settings = {
            "PERDURE_METRICS_TOKEN": METRICS_TOKEN,
            "PERDURE_ALERT_WEBHOOK_URL": receiver.url,
            "PERDURE_SESSION_QUIET_SECONDS": "1",
        }
        stack = new_stack(env=settings)
        stack.cli("deploy", APPS / "town")
        yield stack


@pytest.fixture
async def remote(watched):
    async with Remote.of(watched) as api:
        await Policy(api).apply(RULES.encode())
        yield api


@pytest.fixture
def record(remote):
    return Record(remote)
