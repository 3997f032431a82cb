"""A run of the parcel mission, as the process that runs it tells it and the console shows it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from perdure_contracts.base import Contract

PATH = "/v1/mission"
RUN_FILE = "run.json"
REPLAY_FILE = "replay.html"
LOBBY_VARIABLE = "PERDURE_LOBBY"
RUN_ID = r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{4}$"
"""When it began, in UTC, and a little chance. It names the folder of its evidence."""

State = Literal["running", "paused", "passed", "failed"]

# fmt: off
Happening = Literal[
    "up", "invoked", "aimed", "knife-denied", "knife-passed", "write-denied", "cutting", "cut",
    "killed", "restarted", "replayed", "ended", "returned", "checked",
]
# fmt: on


class Launcher(Contract):
    """How to run a mission, for a process that may not import the code that does it.

    The command takes one more argument, the folder for the evidence. It prints a `Run` on one line
    at each change, resumes at a line on its standard input, and gives up when that is closed.
    """

    command: list[str]
    env: dict[str, str] = Field(default_factory=dict)
    folder: Path
    """It holds a folder for each run."""


class Lobby(Contract):
    """What `perdure demo --web` asks of the server that it becomes."""

    launcher: Launcher
    listener: int
    """The descriptor of a socket that listens."""
    key: str | None = Field(repr=False)
    """What a visitor must have. Without one the mission is shared."""


class SourceLine(Contract):
    file: str
    line: int


class MissionEvent(Contract):
    kind: Happening
    title: str
    detail: str
    seconds: float
    """Since the run began."""
    entries: tuple[int, int] | None
    """The first and the last index of the part of the agent's log that shows it."""
    lines: list[SourceLine]
    """The first is the main one."""


class MissionProcess(Contract):
    role: str
    pid: int


class MissionCheck(Contract):
    name: str
    ok: bool
    saw: str


class RunSummary(Contract):
    state: State = "running"
    began_at: str
    """RFC 3339."""
    seconds: float = 0


class Run(RunSummary):
    version: Literal[1] = 1
    events: list[MissionEvent] = Field(default_factory=list)
    log: list[dict[str, Any]] = Field(default_factory=list)
    sources: dict[str, str] = Field(default_factory=dict)
    """The app that was deployed, by file."""
    stacks: list[list[MissionProcess]] = Field(default_factory=list)
    """The one that was killed, and the one that took over."""
    killed: int = 0
    """Processes, with their children."""
    checks: list[MissionCheck] = Field(default_factory=list)
    note: str = ""
    """What the mission does not show."""
    error: str | None = None
    files: list[str] = Field(default_factory=list)
    """The evidence, once it is saved."""

    @property
    def is_over(self) -> bool:
        return self.state in ("passed", "failed")


class MissionView(Contract):
    revision: int
    """Send it as `seen` to wait for the next change."""
    can_run: bool
    shared: bool
    id: str | None
    """Of the latest run, unless none has been started since this server was."""
    run: Run | None


class SavedRun(RunSummary):
    id: str


class SavedRuns(Contract):
    runs: list[SavedRun]
    """Newest first."""
