"""Fixtures for every level of test. The servers and the stacks are real."""

import pytest

from tests.support.outside import run_outside
from tests.support.servers import run_nats, run_postgres
from tests.support.stack import stack_factory


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_developers_stack(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PERDURE_URL", "PERDURE_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("PERDURE_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture
def nats_server():
    """A server of the test's own, with no streams yet."""
    with run_nats() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    """Shared: each test takes its own database, with .create_database()."""
    with run_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def stack():
    """Shared: use names of your own in it, and take a `new_stack` to kill anything."""
    with stack_factory() as new_stack:
        yield new_stack()


@pytest.fixture
def new_stack():
    """`new_stack(executors=1, env=None, start=True)` gives a stack of the test's own."""
    with stack_factory() as new_stack:
        yield new_stack


@pytest.fixture
async def outside():
    async with run_outside() as server:
        yield server
