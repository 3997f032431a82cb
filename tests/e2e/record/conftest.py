import pytest

from perdure._policy import Policy
from perdure._record import Record
from tests.e2e.gate.governing import RULES
from tests.support.apps import APPS, Remote
from tests.support.stack import stack_factory

METRICS_TOKEN = "sesame"


@pytest.fixture(scope="package")
def watched():
    """A stack of its own, since rules hold for a whole workspace and tests stop its services."""
    with stack_factory() as new_stack:
        stack = new_stack(env={"PERDURE_METRICS_TOKEN": METRICS_TOKEN})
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
