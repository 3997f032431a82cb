"""Fixtures for every level of test. The servers and the stacks are real."""

import gc
import signal

import hypothesis
import pytest

from perdure_bus.storage import Storage
from tests.support.apps import Remote
from tests.support.models import hide_installed_models
from tests.support.outside import run_outside
from tests.support.servers import run_nats, run_postgres
from tests.support.stack import stack_factory

pytest_plugins = ["tests.support.scheduling"]

# A busy machine is no fault of the code under test.
hypothesis.settings.register_profile(
    "untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
# Every run draws the same examples. `--hypothesis-profile=untimed` draws new ones.
hypothesis.settings.register_profile(
    "seeded", hypothesis.settings.get_profile("untimed"), derandomize=True
)
hypothesis.settings.load_profile("seeded")

hide_installed_models()


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all that the tests have imported.


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_developers_stack(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PERDURE_URL", "PERDURE_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("PERDURE_HOME", str(tmp_path_factory.mktemp("unused-home")))
        patch.setenv("PERDURE_SCAN_PROCESSES", "false")
        yield


@pytest.fixture(scope="session", autouse=True)
def _signals_as_in_a_terminal():
    """A run in the background or under nohup ignores these, and so would all that it starts."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            is_interrupt = number == signal.SIGINT
            signal.signal(number, signal.default_int_handler if is_interrupt else signal.SIG_DFL)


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
async def remote(stack):
    """Like `nats` and `storage`, it follows a `stack` that a file or a folder defines itself."""
    async with Remote.of(stack) as api:
        yield api


@pytest.fixture
async def nats(stack):
    """The admin's connection."""
    async with stack.nats() as client:
        yield client


@pytest.fixture
async def storage(nats):
    return await Storage.open(nats)


@pytest.fixture
async def outside():
    async with run_outside() as server:
        yield server
