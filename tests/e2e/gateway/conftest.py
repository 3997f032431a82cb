import httpx
import pytest

from tests.e2e.gateway.mirroring import fresh_name, with_mirror


@pytest.fixture(scope="module")
def web(stack):
    headers = {"Authorization": f"Bearer {with_mirror(stack).token}"}
    with httpx.Client(base_url=stack.url, headers=headers, timeout=None, trust_env=False) as client:
        yield client


@pytest.fixture
def agent():
    """The path of an agent that does not exist yet."""
    return f"/v1/apps/mirror/agents/Mirror/{fresh_name()}"
