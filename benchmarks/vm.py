"""How long a VM takes to open, and to run a command."""

import subprocess
import sys
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, figure, scaled
from benchmarks.harness import timed
from perdure_contracts.sandbox import Run
from perdure_sandbox.vm.sandboxes import Sandboxes

_COMMANDS = ("true", "python -c pass")


def prepare() -> dict[str, str]:
    subprocess.run([sys.executable, "-m", "perdure_cli", "sandbox", "build"], check=True)
    return {}


async def figures(scale: float) -> AsyncIterator[Figure]:
    sandboxes, rows = Sandboxes(), []
    for _ in range(scaled(3, scale)):
        began = time.perf_counter()
        vm = (await sandboxes.open("", [], ())).sandbox
        rows.append([time.perf_counter() - began])
        for command in _COMMANDS:
            rows[-1].append(await timed(sandboxes.run("", Run(sandbox=vm, command=command))))
        await sandboxes.close_all()
    names = ("Open a VM", *(f"Run `{command}`" for command in _COMMANDS))
    for name, seconds in zip(names, zip(*rows, strict=True), strict=True):
        yield figure(name, seconds, "s")
