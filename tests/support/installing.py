"""Installing a test's programs once, without root, while other tests wait."""

import asyncio
import fcntl
import tempfile
from pathlib import Path

from perdure_cli.servers import debian
from perdure_cli.servers.conda import CHANNEL


def once(folder, install):
    folder.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "whole").exists():
            install(folder)
            (folder / "whole").touch()
    return folder


def from_debian(folder, pattern):
    def unpack(root):
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            debian.unpack(pattern, None, root, Path(scratch))

    return once(folder, unpack)


def from_conda(folder, *packages):
    return once(folder, lambda prefix: asyncio.run(_install(prefix, packages)))


async def _install(prefix, packages):
    import rattler

    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        client = rattler.Client.default_client()
        gateway = rattler.Gateway(Path(scratch, "index"), client=client)
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], packages, gateway=gateway, virtual_packages=system)
        await rattler.install(
            records, prefix, cache_dir=Path(scratch), client=client, show_progress=False
        )
