"""One running VM. The guest is trusted with nothing: each answer is bounded in size and time."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import signal
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal
from perdure_sandbox.vm import launch
from perdure_sandbox.vm.image import KERNEL, ROOT, Image

PROXY = "10.0.2.100:3128"
"""As the guest sees it. Nothing else on its network answers."""

_SAID_BYTES = 2 * limits.KIB
_BOOT = (
    "console=ttyS0 loglevel=1 panic=-1 reboot=t edd=off mitigations=off cryptomgr.notests "
    "no_timer_check init_on_alloc=0 noreplace-smp"
)


class Lost(Exception):
    """The VM has been ended, and this says why."""


class Answer(Contract):
    sizes: list[int] = Field(max_length=2)
    error: str | None = None
    exit_code: int = Field(default=0, ge=0, le=255)
    timed_out: bool = False
    truncated: bool = False
    size: int = Field(default=0, ge=0, lt=2**53)


class Machine:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process = process
        self._reader = reader
        self._writer = writer
        self._turn = asyncio.Lock()
        self._said = b""
        self.ended = asyncio.create_task(self._listen())

    @classmethod
    async def boot(
        cls, folder: Path, image: Image, given: IO[bytes], hosts: Sequence[str], seconds: float
    ) -> Self:
        """`given` becomes its second disk. It dies with the thread that calls this."""
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        env = {launch.HOSTS: " ".join(hosts)}
        if image.libraries:
            env["LD_LIBRARY_PATH"] = ":".join(str(folder / path) for path in image.libraries)
            env["QEMU_MODULE_DIR"] = str(folder / image.libraries[-1] / "qemu")
        try:
            # With no name, the disk is gone when QEMU is, however that ends.
            with theirs, scratch_file() as disk:
                disk.truncate(limits.SANDBOX_DISK_BYTES)
                fds = (theirs.fileno(), disk.fileno(), given.fileno())
                process = await asyncio.create_subprocess_exec(
                    *launch.command("qemu"),
                    *(str(os.getpid()), str(folder)),
                    *_qemu(folder, image, *fds, network=bool(hosts)),
                    env=env,
                    cwd="/",
                    pass_fds=fds,
                    start_new_session=True,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.STDOUT,
                )
        except BaseException:
            writer.close()
            raise
        machine = cls(process, reader, writer)
        try:
            await machine.ask(None, seconds)
        except Lost as lost:
            said = " ".join(machine._said.decode(errors="replace").split())
            raise Lost(f"{lost}{said and ', after saying: '}{said}") from None
        return machine

    async def ask(
        self, request: dict[str, Any] | None, seconds: float
    ) -> tuple[Answer, list[bytes]]:
        """If this is cancelled the VM is ended, since nothing else is sure to stop its work."""
        async with self._turn:
            try:
                async with asyncio.timeout(seconds):
                    answer, parts = await self._exchange(request)
            except TimeoutError:
                await self.end()
                raise Lost(f"its VM did not answer in {seconds:g} s") from None
            except (OSError, EOFError, ValueError):
                await self.end()
                raise Lost("its VM has stopped") from None
            except BaseException:
                self.kill()
                raise
        if answer.error is not None:
            raise Refusal(Code.INVALID, answer.error)
        return answer, parts

    def kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._writer.close()

    async def end(self) -> None:
        self.kill()
        await asyncio.shield(self.ended)

    async def _exchange(self, request: dict[str, Any] | None) -> tuple[Answer, list[bytes]]:
        if request:
            self._writer.write(json.dumps(request).encode() + b"\n")
        answer = Answer.model_validate_json(await self._reader.readline())
        if not all(0 <= size <= limits.SANDBOX_READ_BYTES for size in answer.sizes):
            raise ValueError
        parts = [await self._reader.readexactly(size) for size in answer.sizes]
        return answer, [*parts, b"", b""][:2]

    async def _listen(self) -> None:
        """To QEMU and the guest's console, for the reason if it does not boot."""
        assert self._process.stdout
        while more := await self._process.stdout.read(_SAID_BYTES):
            self._said = (self._said + more)[-_SAID_BYTES:]
        await self._process.wait()
        self._writer.close()


def scratch_file() -> IO[bytes]:
    """In /var/tmp if that can be, since /tmp is often in memory."""
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return tempfile.TemporaryFile(dir="/var/tmp" if on_disk else None)


def _qemu(
    folder: Path, image: Image, channel: int, disk: int, given: int, *, network: bool
) -> list[str]:
    kvm = image.kvm and os.access("/dev/kvm", os.R_OK | os.W_OK)
    options = [
        ("-machine", "microvm,rtc=on,pit=on,pic=on"),
        *((("-accel", "kvm"), ("-cpu", "host")) if kvm else (("-accel", "tcg,tb-size=128"),)),
        ("-m", f"{limits.SANDBOX_MEMORY_BYTES // limits.MIB}M"),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-sandbox", f"on,obsolete=deny{'' if network else ',spawn=deny,elevateprivileges=deny'}"),
        *(("-L", str(folder / path)) for path in image.firmware),
        ("-kernel", str(folder / KERNEL)),
        ("-initrd", str(folder / ROOT)),
        ("-append", _BOOT if kvm else f"{_BOOT} {_clock()}"),
        ("-chardev", f"socket,id=host,fd={channel}"),
        ("-device", "virtio-serial-device,max_ports=2"),
        ("-device", "virtserialport,chardev=host,nr=1"),
        ("-device", "virtio-rng-device"),
    ]
    for name, fd in (("work", disk), ("given", given)):
        file = f"file=/dev/fdset/{fd},file.locking=off,auto-read-only=off,format=raw,cache=unsafe"
        options += [
            ("-add-fd", f"fd={fd},set={fd}"),
            ("-drive", f"id={name},if=none,werror=report,{file}"),
            ("-device", f"virtio-blk-device,drive={name},serial={name}"),
        ]
    if network:
        carrier = shlex.join(launch.command("connection")).replace(",", ",,")
        options += [
            ("-netdev", f"user,id=net,restrict=on,ipv6=off,guestfwd=tcp:{PROXY}-cmd:{carrier}"),
            ("-device", "virtio-net-device,netdev=net"),
        ]
    flags = ["-nodefaults", "-no-user-config", "-no-reboot"]
    return [str(folder / image.qemu), *flags, *(word for pair in options for word in pair)]


def _clock() -> str:
    """An emulated guest on a busy host fails to measure its clock, and hangs. It is the host's."""
    found = re.search(r"(?im)^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())
    return f"tsc=reliable tsc_early_khz={float(found[1]) * 500:.0f}" if found else ""
