import pytest

from tests.support.apps import APPS
from tests.support.stack import stack_factory

TIGHT = {
    "PERDURE_TURN_SECONDS": "2",
    "PERDURE_WORKER_MEMORY_BYTES": str(400 << 20),
    "PERDURE_CHECK_READS": "1",
    "PERDURE_METRICS_TOKEN": "for-metrics",
}


@pytest.fixture(scope="package")
def stack():
    """A stack whose executor these tests may kill, one test at a time."""
    with stack_factory() as new_stack:
        stack = new_stack(env=TIGHT)
        for app in ("workshop", "town"):
            stack.cli("deploy", APPS / app)
        yield stack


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
def kill_executor(stack):
    return lambda: stack.restart("executor")
