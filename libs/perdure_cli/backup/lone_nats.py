"""Reaching a home's NATS, whether or not its stack is running."""

import contextlib
from collections.abc import Iterator

from perdure_cli import servers
from perdure_cli.stack import LocalStack
from perdure_cli.stack.home import Home, NatsAccess
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.plan import Order, draw_up
from perdure_cli.stack.ports import Ports


@contextlib.contextmanager
def nats_of(home: Home, nodes: int | None = None) -> Iterator[NatsAccess]:
    """If the stack is stopped, its NATS nodes run alone meanwhile, and `perdure up` waits."""
    stack = LocalStack(home.path)
    home.create()
    with contextlib.ExitStack() as cleanup:
        lock = cleanup.enter_context(home.lock())
        if stack.status():
            cleanup.close()
            yield home.nats_access()
            return
        stack.kill()  # Whatever a killed supervisor, backup or restore has left.
        order = Order(
            executors=0,
            nats=servers.require(servers.NATS),
            nats_nodes=home.nats_nodes(nodes),
            postgres=servers.require(servers.POSTGRES),
            owner=None,
            lock=lock,
        )
        plan = draw_up(home, order, cleanup.enter_context(Ports()))
        programs = [one for tier in plan.tiers for one in tier if isinstance(one, Nats)]
        for program in programs:
            cleanup.callback(program.stop)
            program.start()
        yield NatsAccess([one.url for one in programs], Nats.user, programs[0].password)
