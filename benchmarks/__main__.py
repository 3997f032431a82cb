"""Run parts of the benchmarks, each in a process of its own, and keep their figures.

A part is a module of this package with `figures(scale)`, which yields `Figure`s and may be async.
It may also have `prepare()`, which installs what it needs and returns those things' versions.
"""

import argparse
import datetime
import importlib
import inspect
import multiprocessing
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

import uvloop

from benchmarks import results, tables
from benchmarks.figures import Figure

USUAL = (
    "race",
    "kill",
    "agents",
    "startup",
    "tenfold",
    "rules",
    "hook",
    "mcp",
    "redaction",
    "presidio",
    "ledger",
    "record",
    "backtest",
    "console",
    "jail",
)
LONG = ("scale", "cluster", "stages", "vm")


def run_part(name: str, scale: float, path: Path | None) -> None:
    """With no `path`, it only prepares."""
    part = importlib.import_module(f"benchmarks.{name}")
    versions = part.prepare() if hasattr(part, "prepare") else {}
    if path is None:
        return
    print(f"\n== {name}", flush=True)
    before, began, taken = results.load_now(), time.monotonic(), []

    def keep(figure: Figure) -> None:
        print(tables.lines(figure), flush=True)
        taken.append(figure)

    async def keep_all(figures: AsyncIterator[Figure]) -> None:
        async for figure in figures:
            keep(figure)

    if inspect.isasyncgenfunction(part.figures):
        uvloop.run(keep_all(part.figures(scale)))
    else:
        for figure in part.figures(scale):
            keep(figure)
    run = results.Run(
        day=datetime.date.today(),
        machine=results.machine(),
        scale=scale,
        seconds=round(time.monotonic() - began),
        other_load=max(before, results.load_now()),
        versions=versions,
        figures=taken,
    )
    results.save(path, name, run)
    busy = f", on a busy machine: other work used {run.other_load} cores" if run.busy else ""
    print(f"{name} took {run.seconds:.0f} s{busy}.", flush=True)


def _succeeds(name: str, scale: float, path: Path | None) -> bool:
    process = multiprocessing.get_context("fork").Process(target=run_part, args=(name, scale, path))
    process.start()
    process.join()
    return process.exitcode == 0


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"by default {', '.join(USUAL)}; only by name {', '.join(LONG)}",
    )
    parser.add_argument("--scale", type=float, default=1, help="0.1 does a tenth of the work")
    parser.add_argument("--results", type=Path, default=results.FILE, metavar="FILE")
    parser.add_argument("--prepare", action="store_true", help="install, and measure nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in USUAL + LONG]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(USUAL + LONG)}.")
    if options.scale <= 0:
        parser.error("--scale must be above 0.")
    failed = []
    for name in options.parts or USUAL:
        # Installing has a process of its own, since it needs the network and leaves threads.
        paths = [None] if options.prepare else [None, options.results]
        if not all(_succeeds(name, options.scale, path) for path in paths):
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed, and keep their earlier results: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
