import pytest

from perdure_contracts import limits
from perdure_contracts.mcp import Fault
from perdure_gateway.agent_tools import page_of


def test_the_pages_hold_each_tool_once():
    tools = [{"name": f"app-Type-m{number:05}"} for number in range(2 * limits.PAGE_ITEMS)]
    first = page_of(reversed(tools), None)
    second = page_of(reversed(tools), first["nextCursor"])
    assert first["tools"] + second["tools"] == tools
    assert "nextCursor" not in second


@pytest.mark.parametrize("cursor", ["page 2", 0, ["app-Type-method"]])
def test_what_is_no_cursor_is_refused(cursor):
    with pytest.raises(Fault, match="not a cursor"):
        page_of([], cursor)
