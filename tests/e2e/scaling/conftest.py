import contextlib

import pytest

from tests.support.apps import APPS
from tests.support.services import run_service
from tests.support.stack import stack_factory


@pytest.fixture(scope="package")
def stack():
    """A stack with one executor, which the tests' own executors join."""
    with stack_factory() as new_stack:
        stack = new_stack(env={"PERDURE_BACKLOG_BYTES": "50000"})
        stack.cli("deploy", APPS / "town")
        yield stack


@pytest.fixture
def another_executor(stack):
    """`another_executor(**settings)` starts one that nobody restarts."""
    env = stack.env_of("executor")
    with contextlib.ExitStack() as running:
        yield lambda **settings: running.enter_context(run_service("executor", env | settings))
