"""The steps of a build, which ends with a guest that has been seen to boot."""

import asyncio
import fcntl
import os
import shutil
import time
from pathlib import Path

from perdure_cli import output
from perdure_cli.servers.binary import Unusable
from perdure_cli.vm_image import root
from perdure_cli.vm_image.packages import Packages
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_sandbox.vm.image import KERNEL, RECEIPT, ROOT, Image, find_image
from perdure_sandbox.vm.machine import Lost, Machine, scratch_file

_PROGRAM = "qemu-system-x86_64"
_STEPS = 6


def build(folder: Path, *, again: bool) -> Image:
    """A good image stays in use until a new one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not again:
                return find_image(folder)
        except Refusal:
            pass
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            image = _make(draft)
            (folder / RECEIPT).unlink(missing_ok=True)
            shutil.rmtree(folder / "qemu", ignore_errors=True)
            for name in (KERNEL, ROOT, "qemu", RECEIPT):
                if (draft / name).exists():
                    (draft / name).replace(folder / name)
        except (Unusable, Lost) as why:
            raise Refusal(Code.UNAVAILABLE, f"The image could not be built: {why}.") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return image


def _make(draft: Path) -> Image:
    packages = Packages(draft / "apt")
    _step(1, "Reading the distribution's lists of packages")
    packages.update()
    _step(2, "Getting QEMU")
    if not (installed := shutil.which(_PROGRAM)):
        packages.qemu(draft / "qemu")
    _step(3, "Getting the guest's kernel")
    packages.kernel(draft / "linux")
    if not (kernel := max(draft.glob("linux/boot/vmlinuz-*"), default=None)):
        raise Unusable("the kernel's package holds no kernel")
    shutil.copyfile(kernel, draft / KERNEL)
    _step(4, "Getting its shell and Python")
    packages.guest(draft / "root")
    _step(5, "Making its file system")
    root.furnish(draft / "root", draft / "linux")
    root.compile_python(draft / "root")
    root.archive(draft / "root", draft / ROOT)
    python = (draft / "root/usr/bin/python3").resolve().name.removeprefix("python")

    def found(*patterns: str) -> tuple[str, ...]:
        return tuple(str(path.relative_to(draft)) for one in patterns for path in draft.glob(one))

    image = Image(
        qemu=os.path.abspath(installed) if installed else f"qemu/usr/bin/{_PROGRAM}",
        libraries=found("qemu/lib/*-linux-gnu", "qemu/usr/lib/*-linux-gnu"),
        firmware=found("qemu/usr/share/qemu", "qemu/usr/share/seabios"),
        description=f"Linux {kernel.name.removeprefix('vmlinuz-')}, Python {python}",
    )
    _step(6, "Booting it")
    image = asyncio.run(_proven(draft, image))
    (draft / RECEIPT).write_text(image.model_dump_json())
    return image


async def _proven(draft: Path, image: Image) -> Image:
    """/dev/kvm can open and yet run no guest, as in some nested VMs. So one is booted."""
    if os.access("/dev/kvm", os.R_OK | os.W_OK):
        fast = image.model_copy(update={"kvm": True})
        try:
            await _boot(draft, fast, limits.SANDBOX_KVM_PROBE_SECONDS)
        except Lost:
            output.complain("A guest did not boot with KVM, so its CPU will be emulated.")
        else:
            return fast
    await _boot(draft, image, limits.SANDBOX_BOOT_SECONDS)
    return image


async def _boot(draft: Path, image: Image, seconds: float) -> None:
    began = time.monotonic()
    with scratch_file() as nothing:
        nothing.truncate(limits.KIB)
        machine = await Machine.boot(draft, image, nothing, (), seconds)
    await machine.end()
    output.complain(f"It booted in {time.monotonic() - began:.1f} s.")


def _step(number: int, what: str) -> None:
    output.complain(f"[{number}/{_STEPS}] {what}.")
