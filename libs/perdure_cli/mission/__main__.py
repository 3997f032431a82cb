"""A mission that a page watches. `perdure_contracts.mission.Launcher` says how it is spoken to."""

import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

from perdure_cli.mission.running import run_mission
from perdure_cli.mission.steps import Audience
from perdure_contracts import limits
from perdure_contracts.mission import Run
from perdure_contracts.problems import Code, Refusal


class Page(Audience):
    def __init__(self) -> None:
        self._resumed = threading.Event()
        signal.signal(signal.SIGTERM, _give_up)
        threading.Thread(target=self._listen, daemon=True).start()

    def show(self, run: Run) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(run.model_dump_json(), flush=True)

    def pause(self) -> None:
        if not self._resumed.wait(limits.MISSION_PAUSE_SECONDS):
            minutes = limits.MISSION_PAUSE_SECONDS // 60
            detail = f"Nobody pressed Resume within {minutes} minutes. Run the mission again."
            raise Refusal(Code.UNAVAILABLE, detail)

    def _listen(self) -> None:
        while os.read(sys.stdin.fileno(), 1):
            self._resumed.set()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _give_up(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # Let it clear up.
    raise SystemExit(1)


if __name__ == "__main__":
    app, folder = map(Path, sys.argv[1:])
    run_mission(app, folder, Page())
