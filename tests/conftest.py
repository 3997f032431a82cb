"""Fixtures for every level of test. The servers and the stacks are real."""

import pytest

from tests.support.servers import run_nats, run_postgres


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
