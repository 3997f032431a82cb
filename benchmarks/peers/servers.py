"""DBOS, Restate and Temporal, each with its own defaults, on loopback and with no telemetry."""

import asyncio
import contextlib
import re
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import tenacity

from benchmarks.harness import Bench, layers, scratch_stack
from benchmarks.peers import install, network, runners
from benchmarks.peers.client import Connection
from benchmarks.peers.runners import Runner, over_http
from perdure_cli import servers
from perdure_cli.stack.ports import LOOPBACK, Ports
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.program import Program
from perdure_contracts import limits

_APPS = Path(__file__).with_name("apps")


def prepare() -> dict[str, str]:
    install.python("runtimes")
    install.restate()
    said = subprocess.check_output([install.temporal(), "--version"], text=True)
    pins = install.pins("runtimes")
    return {
        "Layers that confine workers here": ", ".join(layers()),
        "nats-server": servers.require(servers.NATS).version,
        "PostgreSQL": servers.require(servers.POSTGRES).version,
        "DBOS": pins["dbos"],
        "Restate": install.RESTATE,
        "Restate's Python SDK": pins["restate-sdk"],
        "granian": pins["granian"],
        "Temporal": re.findall(r"Server ([\d.]+)", said)[0],
        "Temporal's Python SDK": pins["temporalio"],
    }


class Listener(Program):
    def __init__(
        self, log: Path, port: int, command: Sequence[object], env: Mapping[str, object]
    ) -> None:
        super().__init__(log.stem, port, log)
        self._command = [str(word) for word in command]
        self._env = {name: str(value) for name, value in env.items()}

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def _launch(self) -> subprocess.Popen[bytes]:
        return self._spawn(self._command, self._env)


class StockPostgres(Postgres):
    """Without the local stack's thrift."""

    settings = (f"--listen_addresses={LOOPBACK}", "--unix_socket_directories=")


class Field(contextlib.AsyncExitStack):
    """Starts peers, and kills them when it is closed."""

    def __init__(self) -> None:
        super().__init__()
        network.leave_the_hosts()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="perdure-bench-")))
        self.ports = self.enter_context(Ports())

    async def perdure(self, executors: int = 1) -> Bench:
        return await self.enter_async_context(scratch_stack(executors))

    async def floor(self) -> Runner:
        return await self.enter_async_context(runners.floor(self.folder, self.ports))

    async def dbos(self) -> Runner:
        binary, password = servers.require(servers.POSTGRES), secrets.token_hex(16)
        log = self.folder / "postgres.log"
        database = StockPostgres(binary, self.folder / "dbos", self.ports.claim(), password, log)
        await self._start(database)
        app = await self._app("dbos", [_APPS / "with_dbos.py"], DATABASE_URL=database.url("bench"))
        return _runner("DBOS", app.port, "/run", database, app)

    async def restate(self, workers: int = 1) -> Runner:
        """The workers listen on one port."""
        ingress, admin, fabric, port = (self.ports.claim() for _ in range(4))
        command = [install.restate(), "--no-logo", "--base-dir", self.folder / "restate"]
        command += ["--listen-mode", "tcp", "--bind-ip", LOOPBACK, "--advertised-host", LOOPBACK]
        env = {
            "RESTATE_DISABLE_TELEMETRY": "true",
            "RESTATE_BIND_PORT": fabric,
            "RESTATE_INGRESS__BIND_ADDRESS": f"{LOOPBACK}:{ingress}",
            "RESTATE_ADMIN__BIND_ADDRESS": f"{LOOPBACK}:{admin}",
            "RESTATE_LOG_FILTER": "warn",  # Or it writes lines about every invocation.
        }
        server = Listener(self.folder / "restate.log", ingress, command, env)
        await self._start(server)
        granian = ["-m", "granian", "--interface", "asginl", "--http", "2", "--port", port]
        granian.append("with_restate:app")
        apps = [await self._app(f"restate-{n}", granian, port) for n in range(workers)]

        async def register() -> None:
            async with Connection(admin) as connection:
                await connection.post("/deployments", {"uri": f"http://{LOOPBACK}:{port}"})

        await tenacity.AsyncRetrying(
            wait=tenacity.wait_fixed(0.2),
            stop=tenacity.stop_after_delay(limits.PROCESS_START_SECONDS),
            reraise=True,
        )(register)
        return _runner("Restate", ingress, "/Bench/run", server, *apps)

    async def temporal(self, workers: int = 1) -> tuple[Runner, Runner]:
        """With activities, and with local ones."""
        port = self.ports.claim()
        command = [install.temporal(), "server", "start-dev", "--headless", "--log-level", "error"]
        command += ["--ip", LOOPBACK, "--port", port, "--db-filename", self.folder / "temporal.db"]
        command += ["--sqlite-pragma", "journal_mode=WAL"]  # For fewer syncs to a commit.
        for setting in (
            "frontend.enableServerVersionCheck=false",
            "system.enableEagerWorkflowStart=true",
            "system.enableActivityEagerExecution=true",
        ):
            command += ["--dynamic-config-value", setting]
        env = {"HOME": self.folder, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        server = Listener(self.folder / "temporal.log", port, command, env)
        await self._start(server)
        script, address = [_APPS / "with_temporal.py"], f"{LOOPBACK}:{port}"
        apps = [
            await self._app(f"temporal-{n}", script, TEMPORAL_ADDRESS=address)
            for n in range(workers)
        ]
        return (
            _runner("Temporal", apps[0].port, "/run", server, *apps),
            _runner("Temporal, local activities", apps[0].port, "/run?local=true", server, *apps),
        )

    async def _app(self, name: str, words: Sequence[object], port: int = 0, **env: str) -> Listener:
        port, log = port or self.ports.claim(), self.folder / f"{name}-app.log"
        command = [install.python("runtimes"), *words]
        app = Listener(log, port, command, {"PORT": port, "PYTHONPATH": _APPS, **env})
        await self._start(app)
        return app

    async def _start(self, program: Program) -> None:
        self.callback(program.kill)
        await asyncio.to_thread(program.start)


def _runner(name: str, port: int, path: str, server: Program, *apps: Program) -> Runner:
    async def replace(pid: int) -> None:
        await asyncio.to_thread(next(app for app in apps if app.process.pid == pid).start)

    return Runner(
        name,
        caller=lambda: over_http(Connection(port), lambda: path),
        pids=lambda: [each.process.pid for each in (server, *apps)],
        workers=lambda: [app.process.pid for app in apps],
        replace=replace,
    )
