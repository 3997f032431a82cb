"""Folders of small files that matter for a few minutes, and that nobody is sure to take."""

import contextlib
import os
import time

from perdure_contracts import limits
from perdure_guard.home import PRIVATE_FOLDER


class SweptFolder:
    def __init__(self, path: str) -> None:
        self._path = path
        self._swept_at = 0.0

    def place_for(self, name: str) -> str:
        """The path of a file that is about to be written. Raises OSError."""
        if time.time() - self._swept_at > limits.GUARD_PROMPT_SECONDS:
            self._sweep()
        return os.path.join(self._path, name)

    def _sweep(self) -> None:
        os.makedirs(self._path, PRIVATE_FOLDER, exist_ok=True)
        self._swept_at = time.time()
        for entry in list(os.scandir(self._path)):
            with contextlib.suppress(FileNotFoundError):
                if entry.stat().st_mtime < self._swept_at - limits.GUARD_PROMPT_SECONDS:
                    os.unlink(entry)
