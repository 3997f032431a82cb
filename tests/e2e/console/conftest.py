import pytest

from tests.support.browser import open_console


@pytest.fixture
async def console(stack):
    """`await console.open("/agents", role="viewer")` gives a signed-in page."""
    async with open_console(stack.url, stack.token) as console:
        yield console
