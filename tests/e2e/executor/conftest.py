import pytest

from tests.support.apps import APPS, Remote
from tests.support.stack import stack_factory

TIGHT = {
    "PERDURE_TURN_SECONDS": "2",
    "PERDURE_WORKER_MEMORY_BYTES": str(400 << 20),
    "PERDURE_CHECK_READS": "1",
    "PERDURE_METRICS_TOKEN": "for-metrics",
}


@pytest.fixture(scope="package")
def workshop():
    """A stack whose executor these tests may kill, one test at a time."""
    with stack_factory() as new_stack:
        stack = new_stack(env=TIGHT)
        for app in ("workshop", "town"):
            stack.cli("deploy", APPS / app)
        yield stack


@pytest.fixture
async def remote(workshop):
    async with Remote.of(workshop) as api:
        yield api


@pytest.fixture
async def bus(workshop):
    """A connection to the stack's own NATS server."""
    async with workshop.nats() as connection:
        yield connection


@pytest.fixture
def worker(remote):
    return remote.agent("workshop/Worker")


@pytest.fixture
def scribe(remote):
    return remote.agent("workshop/Scribe")


@pytest.fixture
def citizen(remote):
    return remote.agent("town/Citizen")


@pytest.fixture
def kill_executor(workshop):
    return lambda: workshop.restart("executor")
