import httpx
import pytest

from tests.e2e.gateway.mirroring import fresh_name, with_desk, with_mirror


@pytest.fixture(scope="module")
def web(stack):
    headers = {"Authorization": f"Bearer {with_mirror(stack).token}"}
    with httpx.Client(base_url=stack.url, headers=headers, timeout=None, trust_env=False) as client:
        yield client


@pytest.fixture
def agent():
    """The path of an agent that does not exist yet."""
    return f"/v1/apps/mirror/agents/Mirror/{fresh_name()}"


@pytest.fixture
def desk(stack, web):
    """The path of a Desk with one note, whose key is "first"."""
    with_desk(stack)
    path = f"/v1/apps/desk/agents/Desk/{fresh_name()}"
    web.post(f"{path}/invoke/note", headers={"Idempotency-Key": "first"}).raise_for_status()
    return path
