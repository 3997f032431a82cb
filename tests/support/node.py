"""Node.js from conda-forge, and npm packages for it, installed once in the user's cache."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from perdure_cli.servers.conda import CHANNEL
from perdure_cli.servers.locate import cache_folder

CACHE = cache_folder().with_name("node")


def node():
    return _once("node-22", lambda prefix: asyncio.run(_install_node(prefix))) / "bin" / "node"


def node_modules(*packages):
    """The `node_modules` folder with these, each given as `name@version`."""
    programs = node().parent

    def install(folder):
        # The machine's own npm, if there is one, knows which registry to ask.
        npm = shutil.which("npm") or programs / "npm"
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run([npm, "install", *options, *packages], env=os.environ | path, check=True)

    name = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return _once(name, install) / "node_modules"


def _once(name, install):
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "whole").exists():
            install(folder)
            (folder / "whole").touch()
    return folder


async def _install_node(prefix):
    import rattler

    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        client = rattler.Client.default_client()
        gateway = rattler.Gateway(Path(scratch, "index"), client=client)
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            [CHANNEL], ["nodejs 22.*"], gateway=gateway, virtual_packages=system
        )
        await rattler.install(
            records, prefix, cache_dir=Path(scratch), client=client, show_progress=False
        )
