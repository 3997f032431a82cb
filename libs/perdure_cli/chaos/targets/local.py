"""A local stack that is running. It gets only signals, sent to processes that are provably its."""

import asyncio
import contextlib
import json
import shutil
import signal
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import Any

from nats.aio.client import Client

from perdure._api import Api
from perdure_bus.patience import is_passing
from perdure_cli.chaos.ledger import open_ledger, read_ledger
from perdure_cli.chaos.targets import LOG_STREAM, Lacks, Power
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_cli.stack import LocalStack, Process
from perdure_cli.stack.home import Home, NatsAccess
from perdure_cli.stack.ports import LOOPBACK
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

_ANSWER_SECONDS = 1
_AUDIT = "$JS.EVENT.ADVISORY.API"
_ACCOUNT_INFO = "$JS.API.INFO"


class Local:
    def __init__(self, home: Home, lacks: Lacks, host: str = LOOPBACK) -> None:
        self.lacks = lacks
        self.ledger = ""
        self._home = home
        self._host = host
        self._ledger_port = 0
        self._nats: Client

    @contextlib.asynccontextmanager
    async def attach(self, access: NatsAccess) -> AsyncIterator[None]:
        async with access.connect() as self._nats:
            with contextlib.closing(await open_ledger(self._host)) as ledger:
                self._ledger_port = ledger.sockets[0].getsockname()[1]
                self.ledger = f"{self._host}:{self._ledger_port}"
                yield

    def connect(self) -> Api:
        connection = LocalStack(self._home.path).connection()
        return Api(connection.url, connection.token)

    async def members(self, role: str) -> list[str]:
        return [name for name, process in self._processes().items() if process.role == role]

    async def leader(self, stream: str | None) -> str:
        if stream is None:
            return await self._meta_leader()
        info = await self._ask(f"$JS.API.STREAM.INFO.{stream}")
        if not (leader := info["cluster"].get("leader")):
            raise NotYet(f"{stream} has no leader")
        return str(leader)

    async def log_streams(self) -> list[str]:
        names = (await self._ask("$JS.API.STREAM.NAMES"))["streams"]
        return sorted(name for name in names if name.startswith(LOG_STREAM))

    async def send(self, members: list[str], number: signal.Signals) -> None:
        processes = [self._processes()[member] for member in members]
        for process in processes:
            process.send(number)

        async def check_gone() -> None:
            if any(process.is_alive() for process in processes):
                raise NotYet(f"{', '.join(members)} did not end on {number.name}")

        if number in (signal.SIGKILL, signal.SIGTERM):
            await patiently(check_gone, limits.CHAOS_HEAL_SECONDS)

    async def check_whole(self, role: str, excused: Collection[str] = ()) -> None:
        starting = self._home.state().starting
        for name, process in self._processes().items():
            counts = process.role == role and name not in excused
            if counts and (name in starting or not process.is_alive()):
                raise NotYet(f"{name} is not ready")
        if role == "nats" and Power.CLUSTER not in self.lacks:
            await self._check_streams()

    async def read_ledger(self) -> list[bytes]:
        return await read_ledger(self._host, self._ledger_port)

    async def save_logs(self, folder: Path) -> None:
        shutil.copytree(self._home.logs, folder, dirs_exist_ok=True)

    def _processes(self) -> dict[str, Process]:
        state = self._home.state()
        return dict(zip(state.names, state.processes, strict=True))

    async def _check_streams(self) -> None:
        listing = await self._ask("$JS.API.STREAM.LIST")
        if missing := listing.get("missing"):
            raise NotYet(f"{', '.join(missing)} did not answer")
        for stream in listing["streams"]:
            name, cluster = stream["config"]["name"], stream["cluster"]
            if not cluster.get("leader"):
                raise NotYet(f"{name} has no leader")
            for replica in cluster.get("replicas", ()):
                if not replica["current"]:
                    raise NotYet(f"{replica['name']} is behind on {name}")

    async def _meta_leader(self) -> str:
        """It alone describes the account, and NATS announces who answered each request."""
        audits = await self._nats.subscribe(_AUDIT)
        try:
            await self._ask(_ACCOUNT_INFO)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    async for message in audits.messages:
                        if (audit := json.loads(message.data))["subject"] == _ACCOUNT_INFO:
                            return str(audit["server"])
            raise NotYet("NATS did not say which node leads it")
        finally:
            await audits.unsubscribe()

    async def _ask(self, subject: str) -> dict[str, Any]:
        try:
            reply = await self._nats.request(subject, timeout=_ANSWER_SECONDS)
        except Exception as error:
            if not is_passing(error):
                raise
            raise NotYet(f"NATS does not answer {subject}") from None
        answer: dict[str, Any] = json.loads(reply.data)
        if "error" in answer:
            raise NotYet(f"NATS says: {answer['error']['description']}")
        return answer


@contextlib.asynccontextmanager
async def running_stack(path: Path) -> AsyncIterator[Local]:
    if await asyncio.to_thread(LocalStack(path).status) is None:
        detail = f"perdure is not running in {path}. Start it with `perdure up`."
        raise Refusal(Code.UNAVAILABLE, detail)
    home = Home(path)
    why = "a stack of yours gets only signals; leave out --local for a scratch stack"
    lacks = dict.fromkeys((Power.NETWORK, Power.DISK, Power.DATA), why)
    if home.nats_nodes() == 1:
        lacks[Power.CLUSTER] = "this stack has one NATS node"
    target = Local(home, lacks)
    async with target.attach(home.nats_access()):
        yield target
