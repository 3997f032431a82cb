import httpx
import pytest

from tests.e2e.cli.conftest import run  # noqa: F401 - it takes the `stack` below
from tests.support.stack import stack_factory


@pytest.fixture(scope="package")
def stack():
    """Its own, since rules and settings hold for a whole workspace."""
    with stack_factory() as new_stack:
        yield new_stack()


@pytest.fixture(scope="package")
def web(stack):
    headers = {"Authorization": f"Bearer {stack.token}"}
    with httpx.Client(base_url=stack.url, headers=headers, timeout=None, trust_env=False) as client:
        yield client
