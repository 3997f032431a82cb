import asyncio
import socket

import pytest
import uvloop

from perdure_bus.patience import is_passing


def test_a_write_to_a_connection_that_has_just_broken_is_a_fault_that_passes():
    async def write_too_late(ours):
        _, writer = await asyncio.open_connection(sock=ours)
        writer.close()
        await writer.wait_closed()
        writer.writelines([b"PING\r\n"])

    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(RuntimeError) as raised:
        uvloop.run(write_too_late(ours))
    assert is_passing(raised.value)
    assert not is_passing(RuntimeError("Anything else."))
