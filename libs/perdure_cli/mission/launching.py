"""Telling another process how to start a mission."""

import os
import sys
from pathlib import Path

from perdure_contracts.mission import Launcher

# Whoever starts the mission keeps its own PERDURE_ settings from it, and may lack the other.
_PASSED_ON = ("PERDURE_LAYERS_OFF", "XDG_CACHE_HOME")


def example() -> Path:
    libs = Path(__file__).parents[2]
    in_checkout = libs.parent / "examples" / "parcel"
    return in_checkout if libs.name == "libs" else libs / "perdure_examples" / "parcel"


def launcher(folder: Path, app: Path | None = None) -> Launcher:
    return Launcher(
        command=[sys.executable, "-Pm", __package__, str((app or example()).absolute())],
        env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        folder=folder.absolute(),
    )
