"""Starting, asking after and ending a home's stack, from outside it."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from perdure_cli import servers
from perdure_cli.stack import files
from perdure_cli.stack.forks import python_command
from perdure_cli.stack.home import Home, State
from perdure_cli.stack.plan import Order, role_of, url_of
from perdure_cli.stack.processes import Process, kill_trees, writing_to
from perdure_cli.stack.program import Site, describe_exit
from perdure_cli.stack.services import SERVICES
from perdure_cli.stack.waiting import poll, wait_for
from perdure_contracts import limits
from perdure_contracts.local import Connection
from perdure_contracts.problems import Code, Refusal

_ROLES = ("supervisor", "nats", "postgres", *SERVICES)

# The supervisor stops four tiers, one after another.
_STOP_SECONDS = 5 * limits.PROCESS_STOP_SECONDS


class Status(NamedTuple):
    url: str
    processes: list[Process]
    """Those that live, the supervisor first."""
    ready: bool
    """False while the stack starts or stops, or one of its processes is being restarted."""


class LocalStack:
    def __init__(self, home: Path) -> None:
        self._home = Home(home)
        self.home = self._home.path
        self.was_running = False
        """Whether the last `up` found the stack running, and so changed nothing."""

    def up(
        self,
        executors: int = 1,
        env: Mapping[str, str] | None = None,
        *,
        owner_pid: int | None = None,
        nats_nodes: int | None = None,
        sites: Mapping[str, Site] | None = None,
    ) -> Status:
        """Start the stack in the background, and return when all of it is ready.

        `env` is laid over this process's environment. If `owner_pid` is given, the stack stops
        when that process ends. `nats_nodes` is 1 or 3, and a home keeps the number it began with.
        """
        owner = None if owner_pid is None else Process.of("owner", owner_pid)
        if owner_pid is not None and owner is None:
            raise Refusal(Code.INVALID, f"There is no process {owner_pid} to own the stack.")
        self._home.create()
        with self._home.lock() as lock:
            nats_nodes = self._home.nats_nodes(nats_nodes)
            status = self._settled()
            self.was_running = status is not None
            if status:
                return status
            self.kill()
            files.remove_tree(self._home.work)
            self._home.work.mkdir(mode=0o700)
            self._home.secrets()
            nats, postgres = servers.require(servers.NATS), servers.require(servers.POSTGRES)
            order = Order(
                executors=executors,
                nats=nats,
                nats_nodes=nats_nodes,
                postgres=postgres,
                sites=dict(sites or {}),
                owner=owner,
                lock=lock,
            )
            return self._start(order, env or {})

    def status(self) -> Status | None:
        """Nothing, unless the supervisor lives."""
        state = self._home.state()
        living = [process for process in state.processes if process.is_alive()]
        if not living or living[0].role != "supervisor":
            return None
        return Status(url_of(state.ports), living, state.ready and living == state.processes)

    def connection(self) -> Connection:
        try:
            return Connection.model_validate_json(self._home.connection.read_bytes())
        except FileNotFoundError:
            raise Refusal(
                Code.UNAVAILABLE, f"No stack has run in {self.home}. Start one with `perdure up`."
            ) from None

    def wait(self) -> None:
        """Block until the stack has stopped. Raises if its supervisor died instead."""
        if status := self.status():
            wait_for(lambda: not status.processes[0].is_alive())
            with self._home.lock() if self._home.exists() else contextlib.nullcontext():
                # Unless another `up` has taken the home over meanwhile.
                if self.status() is None and self.kill():
                    raise Refusal(Code.UNAVAILABLE, "The supervisor died, so the stack was ended.")

    def down(self) -> bool:
        """Stop the stack in order, and whatever a killed one left. False if nothing was running."""
        if not self._home.exists():
            return False
        # Before the lock too, which a stack holds for as long as it is starting.
        stopped = self._stop_supervisor()
        with self._home.lock():
            return any([stopped, self._stop_supervisor(), self.kill()])

    def kill(self) -> list[Process]:
        """SIGKILL every process of the stack, and return them once they are gone.

        A descendant, such as a worker, has its ancestor's role with `-child` after it.
        """
        return kill_trees(self.processes())

    def processes(self) -> list[Process]:
        """The living processes that are provably this home's, with or without a supervisor."""
        found = {one.pid: one for one in self._home.state().processes if one.is_alive()}
        logs = self._home.logs.glob("*.log") if self._home.exists() else ()
        for log in (log for log in logs if role_of(log.stem) in _ROLES):
            for process in writing_to(log, role_of(log.stem)):
                found.setdefault(process.pid, process)
        return list(found.values())

    def _settled(self) -> Status | None:
        """Wait out a restart or a shutdown that is under way."""
        status = poll(
            self.status, lambda seen: seen is None or seen.ready, limits.PROCESS_START_SECONDS
        )
        if status and not status.ready:
            raise Refusal(
                Code.UNAVAILABLE,
                f"The stack in {self.home} is running, but is not ready. "
                f"`perdure down` stops it. {files.tail(self._home.log('supervisor'))}",
            )
        return status

    def _start(self, order: Order, env: Mapping[str, str]) -> Status:
        self._home.save(State(ports=self._home.state().ports))
        supervisor = self._spawn_supervisor(order, env)

        def has_ended() -> bool:
            return supervisor.returncode is not None

        try:
            # The supervisor bounds this wait: it gives up on a program that does not start.
            status = poll(self.status, lambda seen: seen.ready if seen else has_ended())
        except BaseException:
            supervisor.terminate()
            wait_for(has_ended, _STOP_SECONDS)
            self.kill()
            raise
        if status:
            return status
        self.kill()
        cause = self._home.state().failure or (
            f"The supervisor {describe_exit(supervisor.wait())}. "
            f"{files.tail(self._home.log('supervisor'))}"
        )
        raise Refusal(Code.UNAVAILABLE, f"The stack did not start. {cause}")

    def _spawn_supervisor(self, order: Order, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        command = python_command("perdure_cli.stack.supervisor")
        with files.open_private(self._home.log("supervisor")) as log:
            files.rotate(self._home.log("supervisor"))
            supervisor = subprocess.Popen(
                [*command, str(self.home), order.model_dump_json()],
                env={**os.environ, **env},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[order.lock],
                start_new_session=True,
            )
        # Reaps it, so that a caller who outlives the stack collects no zombie.
        threading.Thread(target=supervisor.wait, daemon=True).start()
        return supervisor

    def _stop_supervisor(self) -> bool:
        if status := self.status():
            status.processes[0].stop(signal.SIGTERM, _STOP_SECONDS)
        return status is not None
