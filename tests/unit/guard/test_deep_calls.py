import sys

import pytest

from perdure_guard.mcp.guarded import Guarded


@pytest.mark.parametrize("depth", [300, sys.getrecursionlimit()])
async def test_no_depth_gets_an_mcp_call_past_a_guard_that_fails_open(hooks, home, depth):
    assert not home.fails_closed()
    rows = []
    for _ in range(depth):
        rows = [rows]
    server = Guarded(home, hooks.gate, None, "files")
    params = {"name": "read", "arguments": {"amount": 1, "path": "/proj/vault/key", "rows": rows}}
    assert isinstance(await server.judge(params, "s"), str)
    params["arguments"] |= {"path": "/proj/README", "rows": []}
    assert not isinstance(await server.judge(params, "s"), str)
