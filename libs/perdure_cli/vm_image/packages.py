"""Getting the packages. They are unpacked and never installed, so none of their scripts runs."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from perdure_cli.servers import debian
from perdure_cli.servers.binary import Unusable

GUEST = ("busybox-static", "bash", "python3")
QEMU = "qemu-system-x86"
_KERNELS = {"debian": "linux-image-cloud-amd64", "ubuntu": "linux-image-virtual"}


class Packages:
    def __init__(self, scratch: Path) -> None:
        release = platform.freedesktop_os_release() if platform.system() == "Linux" else {}
        family = [*release.get("ID", "").split(), *release.get("ID_LIKE", "").split()]
        kernel = next((_KERNELS[name] for name in family if name in _KERNELS), None)
        if not (kernel and shutil.which("apt-get") and platform.machine() == "x86_64"):
            raise Unusable(
                "it takes Debian or Ubuntu on x86_64. On another Linux, build it in a Debian "
                "container and set PERDURE_SANDBOX_IMAGE to the folder"
            )
        self._kernel = kernel
        self._scratch = scratch
        self._apt = debian.private_apt(scratch, None)

    def update(self) -> None:
        debian.run([*self._apt, "update"], self._scratch)

    def guest(self, root: Path) -> None:
        self._download("ca-certificates", *self._needed(*GUEST, bare=True))
        self._unpack(root)

    def kernel(self, root: Path) -> None:
        names = self._needed(self._kernel, bare=True)
        self._download(*(name for name in names if re.match(r"linux-(image|modules)-\d", name)))
        self._unpack(root)

    def qemu(self, root: Path) -> None:
        """With those of its libraries that this machine lacks."""
        self._download(*{QEMU, *self._needed(QEMU, bare=False)})
        self._unpack(root)

    def _needed(self, *names: str, bare: bool) -> list[str]:
        """What apt would install: on this machine, or on a `bare` one."""
        nothing = self._scratch / "nothing-installed"
        nothing.touch()
        options = ["--simulate", "--no-install-recommends"]
        options += [f"--option=Dir::State::status={nothing}"] if bare else []
        plan = subprocess.run(
            [*self._apt, "install", *options, *names], capture_output=True, text=True
        )
        if plan.returncode:
            raise Unusable(f"apt cannot supply {', '.join(names)}: {plan.stderr.strip()}")
        return re.findall(r"^Inst (\S+)", plan.stdout, re.MULTILINE)

    def _download(self, *names: str) -> None:
        debian.run([*self._apt, "download", *names], self._scratch)

    def _unpack(self, root: Path) -> None:
        root.mkdir(parents=True)
        for package in self._scratch.glob("*.deb"):
            debian.run(["dpkg-deb", "--extract", str(package), str(root)], self._scratch)
            package.unlink()
