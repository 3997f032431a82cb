"""Reaching an HTTP server that is down. Nothing has been sent yet, so trying again is safe."""

import asyncio
import os
import subprocess
from urllib.parse import SplitResult

import tenacity

from perdure_contracts import limits
from perdure_guard.home import PRIVATE_FOLDER, GuardHome, open_private
from perdure_guard.loopback.upstream import Connection, Unreachable, connect
from perdure_guard.mcp.catalogue import digest
from perdure_guard.routes import Route


class Reviver:
    def __init__(self, home: GuardHome, route: Route) -> None:
        self._route = route
        self._log = home.file("servers", f"{digest([route.name, route.upstream])[:12]}.log")
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = asyncio.Lock()

    async def connect(self, target: SplitResult) -> Connection:
        if not self._route.command:
            # Whoever runs it may be restarting it.
            return await _patiently(limits.MCP_RETURN_SECONDS)(connect, target)
        async with self._turn:
            try:
                return await connect(target)
            except Unreachable:
                if self._process is None or self._process.poll() is not None:
                    self._process = self._start()
            process = self._process
            try:
                return await _patiently(limits.MCP_START_SECONDS, process)(connect, target)
            except Unreachable:
                how = f"ended with status {status}" if (status := process.poll()) else None
                raise Unreachable(
                    f"The MCP server {self._route.name} is down: it was started again, but "
                    f"{how or f'does not listen at {target.netloc}'}. See {self._log}."
                ) from None

    def _start(self) -> "subprocess.Popen[bytes]":
        """It outlives the daemon, as it would a terminal that had started it."""
        route = self._route
        try:
            os.makedirs(os.path.dirname(self._log), PRIVATE_FOLDER, exist_ok=True)
            with open(self._log, "wb", opener=open_private) as log:
                return subprocess.Popen(
                    route.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=route.folder or None,
                    start_new_session=True,
                )
        except OSError as error:
            raise Unreachable(
                f"The MCP server {route.name} is down, and could not be started: {error}. "
                "Give `perdure proxy add` the right --start."
            ) from None


def _patiently(
    seconds: float, process: "subprocess.Popen[bytes] | None" = None
) -> tenacity.AsyncRetrying:
    """A command that succeeds may have left the server to come up, as `docker start` does."""

    def is_worth_it(error: BaseException) -> bool:
        return isinstance(error, Unreachable) and not (process and process.poll())

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(is_worth_it),
        wait=tenacity.wait_exponential(multiplier=0.05, max=0.5),
        stop=tenacity.stop_after_delay(seconds),
        reraise=True,
    )
