"""The saved runs: a folder of evidence for each."""

import contextlib
import re
import secrets
import shutil
import time
from pathlib import Path

from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.mission import RUN_FILE, RUN_ID, Run, SavedRun
from perdure_contracts.problems import Code, Refusal


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def make_room(self) -> Path:
        """Where a new run's evidence goes. Only folders that are named like runs are removed."""
        for old in self._ids()[limits.MISSION_RUNS - 1 :]:
            shutil.rmtree(self._folder / old, ignore_errors=True)
        return (
            self._folder / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
        )

    def runs(self) -> list[SavedRun]:
        found = []
        for each in self._ids()[: limits.MISSION_RUNS]:
            with contextlib.suppress(Refusal):
                found.append(SavedRun(id=each, **dict(self.run(each))))
        return found

    def run(self, run_id: str) -> Run:
        try:
            return Run.model_validate_json((self._folder / run_id / RUN_FILE).read_bytes())
        except (OSError, ValidationError):
            detail = f"No run {run_id} is saved here. The newest {limits.MISSION_RUNS} are kept."
            raise Refusal(Code.NOT_FOUND, detail) from None

    def file(self, run_id: str, name: str) -> bytes:
        if name in self.run(run_id).files:
            with contextlib.suppress(FileNotFoundError):
                return (self._folder / run_id / name).read_bytes()
        raise Refusal(
            Code.NOT_FOUND, "The run has no such evidence. Its `files` lists what it has."
        )

    def _ids(self) -> list[str]:
        names = (path.name for path in self._folder.glob("*"))
        return sorted((name for name in names if re.fullmatch(RUN_ID, name)), reverse=True)
