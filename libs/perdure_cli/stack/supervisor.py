"""The process that runs a stack: `python -m perdure_cli.stack.supervisor HOME ORDER`."""

import contextlib
import logging
import os
import queue
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perdure_cli.stack import files
from perdure_cli.stack.forks import Forks
from perdure_cli.stack.home import Home, State
from perdure_cli.stack.keeper import Keeper
from perdure_cli.stack.plan import Order, Plan, draw_up
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.processes import Process

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5


class Supervisor:
    def __init__(self, home: Home, order: Order, plan: Plan) -> None:
        self._home = home
        self._order = order
        self._ports = plan.ports
        self._established = threading.Event()
        self._stopping = threading.Event()
        # Not an Event, which a signal handler cannot safely set.
        self._news: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._tiers = [
            [Keeper(program, self._established, self._stopping, self._wake) for program in tier]
            for tier in plan.tiers
        ]
        self._keepers = [keeper for tier in reversed(self._tiers) for keeper in tier]
        self._itself = Process.of("supervisor", os.getpid())
        self._signalled = False
        self._saved: State | None = None

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        self._save()
        for keeper in self._keepers:
            keeper.start()
        try:
            while not (reason := self._reason_to_stop()):
                self._tick()
                with contextlib.suppress(queue.Empty):
                    self._news.get(timeout=_TICK_SECONDS)
            log.info("Stopping: %s", reason)
        finally:
            self._stop()

    def _on_signal(self, *_: object) -> None:
        self._signalled = True
        self._wake()

    def _wake(self) -> None:
        self._news.put(None)

    def _reason_to_stop(self) -> str:
        if self._signalled:
            return "a signal asked for it"
        if self._order.owner and not self._order.owner.is_alive():
            return "the process that started the stack has ended"
        if not self._home.exists():
            return "the home has been removed"
        return self._failure()

    def _failure(self) -> str:
        return next((keeper.failure for keeper in self._keepers if keeper.failure), "")

    def _tick(self) -> None:
        if not self._established.is_set():
            if self._save().ready:
                self._established.set()
                os.close(self._order.lock)
            return
        # Agents run on while the disk is full or a log has been deleted. The next tick tries again.
        with contextlib.suppress(OSError):
            self._save()
        for keeper in self._keepers:
            with contextlib.suppress(OSError):
                files.rotate(keeper.program.log)

    def _save(self) -> State:
        # Readiness is read first, so that it is never saved with the process from before a restart.
        starting = [keeper.name for keeper in self._keepers if not keeper.ready]
        latest = {keeper.name: keeper.program.process for keeper in self._keepers}
        processes = {"supervisor": self._itself, **latest}
        state = State(
            ports=self._ports,
            processes=[process for process in processes.values() if process],
            names=[name for name, process in processes.items() if process],
            starting=starting,
            ready=not (starting or self._stopping.is_set()),
            failure=self._failure(),
        )
        if state != self._saved:
            self._home.save(state)
            self._saved = state
        return state

    def _stop(self) -> None:
        self._stopping.set()
        if self._home.exists():
            with contextlib.suppress(OSError):
                self._save()
        for tier in self._tiers:
            with ThreadPoolExecutor(len(tier)) as threads:
                list(threads.map(Keeper.finish, tier))
        log.info("Stopped")


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    home, order = Home(Path(sys.argv[1])), Order.model_validate_json(sys.argv[2])
    with Ports() as claims, Forks() as forks:
        plan = draw_up(home, order, claims, forks)
        files.write_private(home.connection, plan.connection.model_dump_json(indent=2))
        Supervisor(home, order, plan).run()


if __name__ == "__main__":
    main()
