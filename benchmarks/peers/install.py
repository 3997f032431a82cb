"""The peers' programs, pinned, and installed once in the user's cache."""

import asyncio
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from perdure_cli.servers.conda import CHANNEL
from perdure_cli.servers.locate import cache_folder

RESTATE = "1.8.1"
TEMPORAL_CLI = "1.7.0"

_HERE = Path(__file__).parent
_NPM_MACHINES = {"x86_64": "x64", "aarch64": "arm64"}


def pins(name: str) -> dict[str, str]:
    lines = (_HERE / f"{name}.txt").read_text("utf-8").splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def python(name: str) -> Path:
    """That of a virtual environment with the packages of `name`.txt, and without perdure."""
    wanted = [f"{package}=={version}" for package, version in pins(name).items()]

    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install"]
        subprocess.run([*pip, "--quiet", "--disable-pip-version-check", *wanted], check=True)

    digest = hashlib.sha256(repr((sys.version, wanted)).encode()).hexdigest()[:12]
    return _once(f"{name}-{digest}", install) / "bin" / "python"


def restate() -> Path:
    """The package for this machine alone: the one that wraps it reports each install."""
    package = f"@restatedev/restate-server-linux-{_NPM_MACHINES[platform.machine()]}"

    def install(folder: Path) -> None:
        programs = os.environ["PATH"]
        if not shutil.which("npm"):
            programs = f"{_from_conda('nodejs', '22')}{os.pathsep}{programs}"
        quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        command = ["npm", "install", "--prefix", folder, *quiet, f"{package}@{RESTATE}"]
        subprocess.run(command, env=os.environ | {"PATH": programs}, check=True)

    return _once(f"restate-{RESTATE}", install) / "node_modules" / package / "bin/restate-server"


def temporal() -> Path:
    return _from_conda("temporalio-cli", TEMPORAL_CLI) / "temporal"


def _from_conda(package: str, version: str) -> Path:
    async def install(folder: Path) -> None:
        import rattler

        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            client = rattler.Client.default_client()
            records = await rattler.solve(
                [CHANNEL],
                [f"{package} {version}.*"],
                gateway=rattler.Gateway(Path(scratch, "index"), client=client),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(
                records, folder, cache_dir=Path(scratch), client=client, show_progress=False
            )

    name = f"{package}-{version}"
    return _once(name, lambda folder: asyncio.run(install(folder))) / "bin"


def _once(name: str, install: Callable[[Path], object]) -> Path:
    folder = cache_folder().with_name("benchmarks") / name
    if not (folder / "whole").exists():
        print(f"Installing {name} in {folder.parent}.", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        (folder / "whole").touch()
    return folder
