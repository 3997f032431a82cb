"""The open sandboxes of one process, and the four things that can be asked of them."""

import asyncio
import codecs
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.sandbox import WORK, Close, Opened, Ran, Read, Run, Text
from perdure_gate.quoting import quoted
from perdure_sandbox.vm import parcel
from perdure_sandbox.vm.image import find_image, image_folder, unavailable
from perdure_sandbox.vm.machine import PROXY, Answer, Lost, Machine, scratch_file
from perdure_sandbox.vm.parcel import Given

_ENV = {"HOME": WORK, "USER": "sandbox", "LANG": "C.UTF-8", "PATH": "/usr/bin:/usr/sbin"}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_ANEW = "Its files are gone. Open another with sandbox_open, and do the work again."


@dataclass
class _Sandbox:
    owner: str
    machine: Machine
    env: dict[str, str]
    ends: float
    """By the loop's clock."""
    timer: asyncio.TimerHandle | None = None
    users: int = 0


class Sandboxes:
    """Each belongs to an owner, and to any other it does not exist."""

    def __init__(self) -> None:
        self._open: dict[str, _Sandbox] = {}
        self._opening: list[str] = []

    async def open(self, owner: str, files: Sequence[Given], hosts: Sequence[str]) -> Opened:
        parcel.check_names([file.path for file in files])
        parcel.check_sizes([(file.path, file.size) for file in files])
        self._check_room(owner)
        self._opening.append(owner)
        try:
            machine, names = await _boot(files, hosts)
        finally:
            self._opening.remove(owner)
        env = _ENV | dict.fromkeys(_PROXY_VARIABLES if hosts else (), f"http://{PROXY}")
        env |= {"no_proxy": "localhost"} if hosts else {}
        name, now = f"vm-{secrets.token_hex(4)}", asyncio.get_running_loop().time()
        self._open[name] = _Sandbox(owner, machine, env, now + limits.SANDBOX_LIFE_SECONDS)
        machine.ended.add_done_callback(lambda _: self._open.pop(name, None))
        _set_timer(self._open[name])
        return Opened(sandbox=name, files=[f"{WORK}/{file}" for file in names], hosts=list(hosts))

    async def run(self, owner: str, asked: Run) -> Ran:
        sandbox = self._find(owner, asked)
        request = {"do": "run", "command": asked.command, "timeout": asked.timeout}
        request |= {"most": limits.SANDBOX_OUTPUT_BYTES, "env": sandbox.env}
        answer, (out, error) = await _ask(sandbox, request, asked.timeout)
        return Ran(
            stdout=out.decode(errors="replace"),
            stderr=error.decode(errors="replace"),
            **answer.model_dump(include={"exit_code", "timed_out", "truncated"}),
        )

    async def read(self, owner: str, asked: Read) -> Text:
        request = {"do": "read", "name": asked.name, "offset": asked.offset}
        try:
            answer, (data, _) = await _ask(
                self._find(owner, asked), request | {"most": limits.SANDBOX_READ_BYTES}
            )
        except Refusal as refusal:
            if refusal.code is not Code.INVALID:
                raise
            fault = f"{quoted(asked.name)} cannot be read in the sandbox: {refusal.detail}."
            raise Refusal(Code.INVALID, f"{fault} List its files with sandbox_run.") from None
        is_last = not data or asked.offset + len(data) >= answer.size
        # A page ends with a line if it can, so that redaction meets each secret whole.
        data = data if is_last else data[: data.rfind(b"\n") + 1] or data
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        text = decoder.decode(data, final=is_last)
        end = asked.offset + len(data) - len(decoder.getstate()[0])
        return Text(text=text, size=answer.size, next_offset=None if is_last else end)

    async def close(self, owner: str, asked: Close) -> None:
        """One that is gone already is no error."""
        if (sandbox := self._open.get(asked.sandbox)) and sandbox.owner == owner:
            await self._open.pop(asked.sandbox).machine.end()

    async def close_all(self) -> None:
        await asyncio.gather(*(sandbox.machine.end() for sandbox in self._open.values()))

    def _find(self, owner: str, asked: Close) -> _Sandbox:
        if (sandbox := self._open.get(asked.sandbox)) and sandbox.owner == owner:
            return sandbox
        why = "It was closed, ran out of time, or ended with the process that held it."
        raise Refusal(Code.NOT_FOUND, f"No sandbox {quoted(asked.sandbox)} is open. {why} {_ANEW}")

    def _check_room(self, owner: str) -> None:
        owners = [*self._opening, *(sandbox.owner for sandbox in self._open.values())]
        if owners.count(owner) >= limits.SANDBOXES_OF_OWNER:
            own = ", ".join(name for name, one in self._open.items() if one.owner == owner)
            fault = f"Up to {limits.SANDBOXES_OF_OWNER} sandboxes can be open. Close one: {own}."
            raise Refusal(Code.CONFLICT, fault)
        if len(owners) >= limits.SANDBOXES:
            fault = f"This host has its {limits.SANDBOXES} sandboxes open. Try again later."
            raise Refusal(Code.CONFLICT, fault)


async def _boot(files: Sequence[Given], hosts: Sequence[str]) -> tuple[Machine, list[str]]:
    image = find_image(folder := image_folder())
    try:
        with scratch_file() as disk:
            listing = await asyncio.to_thread(parcel.pack, files, disk)
            machine = await Machine.boot(folder, image, disk, hosts, limits.SANDBOX_BOOT_SECONDS)
        try:
            await machine.ask({"do": "receive", "files": listing}, limits.SANDBOX_BOOT_SECONDS)
        except Refusal:
            await machine.end()
            raise
    except Lost as why:
        raise unavailable(str(why)) from None
    except OSError as error:
        fault = f"The sandbox could not be opened: {error}. Check the room in TMPDIR or /var/tmp."
        raise Refusal(Code.UNAVAILABLE, fault) from None
    return machine, [name for name, _, _ in listing]


async def _ask(
    sandbox: _Sandbox, request: dict[str, Any], seconds: float = 0
) -> tuple[Answer, list[bytes]]:
    sandbox.users += 1
    _set_timer(sandbox)
    try:
        return await sandbox.machine.ask(request, seconds + limits.SANDBOX_ANSWER_SECONDS)
    except Lost as why:
        raise Refusal(Code.NOT_FOUND, f"The sandbox has ended: {why}. {_ANEW}") from None
    finally:
        sandbox.users -= 1
        _set_timer(sandbox)


def _set_timer(sandbox: _Sandbox) -> None:
    loop = asyncio.get_running_loop()
    if sandbox.timer:
        sandbox.timer.cancel()
    idle = sandbox.ends if sandbox.users else loop.time() + limits.SANDBOX_IDLE_SECONDS
    sandbox.timer = loop.call_at(min(idle, sandbox.ends), sandbox.machine.kill)
