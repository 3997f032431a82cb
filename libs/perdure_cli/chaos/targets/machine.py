"""A private network and small disks, made inside the namespaces that `enclosure` sets up."""

import contextlib
import errno
import os
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import tenacity

from perdure_cli.stack.program import Site
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

HUB = "hub"
"""The name of whatever has no namespace of its own, and so sits on the bridge itself."""

_SUBNET = "10.77.0"
_NOBODYS_ADDRESS = "02:00:00:00:00:00"
_BALLAST_BYTES = 64 * limits.KIB
_SYSTEM_PATH = "/usr/sbin:/sbin"


def find_ip() -> str | None:
    return shutil.which("ip") or shutil.which("ip", path=_SYSTEM_PATH)


class Network:
    """A bridge, and on it a network namespace for each of some programs."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.sites = {HUB: Site(f"{_SUBNET}.1")}
        self._cuts: Counter[tuple[str, str]] = Counter()
        """By source and goal: how many partitions keep them apart."""
        self._ip(
            HUB,
            "link set lo up",
            "link add eth0 type bridge",
            f"link set eth0 address {_link_address(1)} up",
            f"address add {_SUBNET}.1/24 dev eth0",
        )
        for number, name in enumerate(names, 2):
            self._plug_in(name, number, folder / f"{name}.net")

    @contextlib.contextmanager
    def cut(self, name: str, others: Sequence[str]) -> Iterator[None]:
        """Packets between them vanish, both ways, and neither side is told."""
        ways = Counter(way for other in others for way in ((name, other), (other, name)))
        try:
            self._keep_cut(self._cuts + ways)
            yield
        finally:
            self._keep_cut(self._cuts - ways)

    def _keep_cut(self, cuts: Counter[tuple[str, str]]) -> None:
        """A wrong link address needs no firewall. A blackhole route would tell the sender."""
        commands = defaultdict(list)
        for source, goal in self._cuts.keys() ^ cuts.keys():
            entry = f"{self.sites[goal].host} dev eth0"
            commands[source].append(
                f"neighbour replace {entry} lladdr {_NOBODYS_ADDRESS} nud permanent"
                if (source, goal) in cuts
                else f"neighbour delete {entry}"
            )
        self._cuts = cuts
        for source, batch in commands.items():
            self._ip(source, *batch)

    def _plug_in(self, name: str, number: int, handle: Path) -> None:
        handle.touch()
        _run("unshare", f"--net={handle}", "true")
        self.sites[name] = Site(f"{_SUBNET}.{number}", ("nsenter", f"--net={handle}"))
        self._ip(
            HUB,
            f'link add port{number} type veth peer name eth0 netns "{handle}"',
            f"link set port{number} master eth0 up",
        )
        self._ip(
            name,
            "link set lo up",
            f"link set eth0 address {_link_address(number)} up",
            f"address add {_SUBNET}.{number}/24 dev eth0",
        )

    def _ip(self, name: str, *commands: str) -> None:
        launcher = self.sites[name].launcher
        _run(*launcher, find_ip() or "ip", "-batch", "-", text="\n".join(commands))


def _link_address(number: int) -> str:
    return f"02:00:00:00:01:{number:02x}"


def make_disk(folder: Path) -> None:
    folder.mkdir(parents=True)
    _run("mount", "-t", "tmpfs", "-o", f"size={limits.CHAOS_DISK_BYTES}", "tmpfs", str(folder))


@contextlib.contextmanager
def full_disk(folder: Path) -> Iterator[None]:
    """Shrink a disk to what it holds, so that filling it is quick, and fill it."""
    ballast = folder / "ballast"
    try:
        # It cannot shrink below what has been written since it was measured.
        for attempt in tenacity.Retrying(stop=tenacity.stop_after_attempt(5), reraise=True):
            with attempt:
                _resize(folder, shutil.disk_usage(folder).used + limits.MIB)
        _fill(ballast)
        yield
    finally:
        ballast.unlink(missing_ok=True)
        _resize(folder, limits.CHAOS_DISK_BYTES)


def _fill(ballast: Path) -> None:
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(_BALLAST_BYTES))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _resize(folder: Path, size: int) -> None:
    # With a source too, mount does not repeat the old options, whose uid means nothing in here.
    _run("mount", "-t", "tmpfs", "-o", f"remount,size={size}", "tmpfs", str(folder))


def _run(*command: str, text: str = "") -> None:
    result = subprocess.run(command, input=os.fsencode(text), capture_output=True)
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip()
        raise Refusal(Code.UNAVAILABLE, f"`{' '.join(command)}` failed: {said}")
