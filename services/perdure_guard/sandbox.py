"""The VM sandbox's tools, as an MCP server. `perdure sandbox serve` becomes this."""

import asyncio
import contextlib
import os
import secrets
import socket
import stat
import sys
from functools import partial
from typing import IO

from perdure_contracts import limits
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.sandbox import Close, Open, Opened, Read, Run
from perdure_gate.quoting import quoted
from perdure_guard import wire
from perdure_guard.decisions import Gating
from perdure_guard.home import GuardHome
from perdure_guard.jail.command import known_policy
from perdure_guard.mcp import stdio
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.mcp.own import OwnTool, Toolbox
from perdure_guard.mcp.relay import Relay
from perdure_guard.own_gate import OwnGate
from perdure_sandbox.jail.baseline import survey
from perdure_sandbox.jail.places import READ
from perdure_sandbox.vm import parcel
from perdure_sandbox.vm.sandboxes import Sandboxes

NAME = "sandbox"
_INSTRUCTIONS = (
    "A virtual machine for work that is not trusted: unknown code, downloads and attachments. "
    "Open one with the files that it needs, run commands, read the results, and close it."
)


class SandboxTools:
    def __init__(self, home: GuardHome, gate: Gating, client: str) -> None:
        self.session = secrets.token_hex(8)
        self._home = home
        self._gate = gate
        self._client = client
        self._sandboxes = Sandboxes()
        self._lifeline: asyncio.Task[None] | None = None

    def all(self) -> list[OwnTool]:
        run, read = (partial(one, NAME) for one in (self._sandboxes.run, self._sandboxes.read))
        return [
            OwnTool("sandbox_open", str(Open.__doc__), Open, self._open),
            OwnTool("sandbox_run", str(Run.__doc__), Run, run),
            OwnTool("sandbox_read", str(Read.__doc__), Read, read, read_only=True),
            OwnTool("sandbox_close", str(Close.__doc__), Close, self._close),
        ]

    async def end(self) -> None:
        if self._lifeline:
            self._lifeline.cancel()
        await self._sandboxes.close_all()

    async def _open(self, asked: Open) -> Opened:
        parcel.check_names(asked.files)
        paths = list(map(_absolute, asked.files))
        found = await asyncio.to_thread(lambda: [_look_up(path) for path in paths])
        parcel.check_sizes([(real, status.st_size) for real, status in found])
        policy = await asyncio.to_thread(known_policy, self._home)
        lists = {name: policy.get(name) or () for name in ("deny_read", "allow_read")}
        places = survey(os.environ, os.getcwd(), self._home.root, **lists)
        with contextlib.ExitStack() as opened:
            files = []
            for path, (real, status) in zip(paths, found, strict=True):
                await self._judge_read(path, real)
                if place := places.against(READ, real):
                    raise Refusal(Code.FORBIDDEN, f"{real} may not be handed in: {place.why}.")
                content = opened.enter_context(_open_same(real, status))
                executable = bool(status.st_mode & stat.S_IXUSR)
                files.append(parcel.Given(path, content, status.st_size, executable))
            sandbox = await self._sandboxes.open(NAME, files, policy.get("sandbox_hosts") or ())
        if self._lifeline is None or self._lifeline.done():
            await self._hold_on_to_daemon()
        return sandbox

    async def _close(self, asked: Close) -> str:
        await self._sandboxes.close(NAME, asked)
        return "It is closed."

    async def _judge_read(self, path: str, real: str) -> None:
        call = Call(
            source="mcp",
            client=self._client,
            session=Session(id=self.session),
            tool=Tool(name="sandbox_open", kind="read", server=NAME),
            args={"file_path": real} | ({} if path == real else {"link_path": path}),
            cwd=os.getcwd(),
        )
        decision = await self._gate.judge(call, patience=limits.MCP_HOLD_SECONDS)
        if decision.outcome != "allow":
            raise Refusal(Code.FORBIDDEN, f"{quoted(path)} was not handed in. {decision.reason}")

    async def _hold_on_to_daemon(self) -> None:
        """The VMs die with this process. This makes them end with the guard's daemon too."""
        try:
            link = await asyncio.to_thread(wire.connect, self._home, limits.SANDBOX_ANSWER_SECONDS)
        except OSError:
            return  # There is none, and this process is judging by itself.
        reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=link.detach()))

        async def wait() -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError):
                await reader.read()
            await self._sandboxes.close_all()

        self._lifeline = asyncio.create_task(wait())


def _absolute(path: str) -> str:
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def _look_up(path: str) -> tuple[str, os.stat_result]:
    try:
        status = os.stat(real := os.path.realpath(path))
    except OSError as error:
        fault = f"{quoted(path)} cannot be read: {error.strerror}. Check its path."
        raise Refusal(Code.INVALID, fault) from None
    if not stat.S_ISREG(status.st_mode):
        raise Refusal(Code.INVALID, f"{quoted(path)} is not a file. Put a folder in an archive.")
    return real, status


def _open_same(real: str, judged: os.stat_result) -> IO[bytes]:
    """A hold can take long, and the path may lead elsewhere by its end."""
    try:
        fd = os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        raise Refusal(Code.INVALID, f"{quoted(real)} cannot be read: {error.strerror}.") from None
    if not os.path.samestat(os.fstat(fd), judged) or os.readlink(f"/proc/self/fd/{fd}") != real:
        os.close(fd)
        raise Refusal(Code.CONFLICT, f"{quoted(real)} was replaced meanwhile. Try again.")
    return open(fd, "rb")


async def serve(home: GuardHome, client: str) -> None:
    async with OwnGate(home) as gate:
        tools = SandboxTools(home, gate, client)
        server = Guarded(home, gate, None, NAME, client, os.getcwd())
        try:
            toolbox = partial(Toolbox, NAME, _INSTRUCTIONS, tools.all())
            await stdio.serve(Relay(server, tools.session), toolbox)
        finally:
            await tools.end()


if __name__ == "__main__":
    asyncio.run(serve(GuardHome(), sys.argv[1]))
