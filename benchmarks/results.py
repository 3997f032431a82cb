"""The one file of results. A part's run replaces that part's, and leaves the rest."""

import datetime
import os
import platform
import time
from pathlib import Path
from typing import Literal, Self

import psutil
from pydantic import BaseModel

from benchmarks.figures import Figure

FILE = Path(__file__).with_name("results.json")

_QUIET_CORES = 0.2
_WATCH_SECONDS = 0.5


class Run(BaseModel):
    day: datetime.date
    machine: str
    scale: float
    seconds: float
    other_load: float
    """The cores that other work kept busy just before the run or just after, whichever is more."""
    versions: dict[str, str]
    figures: list[Figure]

    @property
    def busy(self) -> bool:
        return self.other_load > _QUIET_CORES


class Results(BaseModel):
    version: Literal[1] = 1
    parts: dict[str, Run] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()


def save(path: Path, part: str, run: Run) -> None:
    results = Results.read(path)
    results.parts = dict(sorted((results.parts | {part: run}).items()))
    draft = path.with_suffix(".draft")
    draft.write_text(results.model_dump_json(indent=1) + "\n", encoding="utf-8")
    draft.replace(path)


def load_now() -> float:
    """How many cores are busy while this process sleeps."""
    psutil.cpu_percent(percpu=True)
    time.sleep(_WATCH_SECONDS)
    return round(sum(psutil.cpu_percent(percpu=True)) / 100, 2)


def machine() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    models = (value.strip() for name, _, value in lines if name.strip() == "model name")
    kernel = ".".join(platform.release().split(".")[:2])
    return (
        f"{len(os.sched_getaffinity(0))} cores of {next(models, platform.machine())}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {kernel}, "
        f"Python {platform.python_version()}"
    )
