"""One whole run: a scratch stack, the steps, the checks, and the evidence that is left."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import TypedDict

from perdure.errors import PerdureError
from perdure_cli.app_folder import read_app
from perdure_cli.mission.checks import Checked, run_checks
from perdure_cli.mission.steps import Audience, Mission
from perdure_cli.mission.story import Story
from perdure_cli.stack import LocalStack
from perdure_cli.stack.files import remove_tree
from perdure_cli.stack.forks import python_command
from perdure_contracts import limits
from perdure_contracts.mission import REPLAY_FILE, RUN_FILE, Run
from perdure_contracts.problems import Refusal

CAVEAT = (
    "The knife's append ran twice, before the kill and after it. The ledger has one cut because\n"
    "the agent's files were rebuilt from its log, as they were at the Start. An outside effect,\n"
    "such as a payment, is not undone like that: it still needs perdure.idempotency_key()."
)


class Report(TypedDict):
    """What `perdure demo --json` prints."""

    ok: bool
    error: str | None
    checks: list[Checked]
    note: str
    evidence: str
    seconds: float


def run_mission(app: Path, folder: Path, audience: Audience) -> Report:
    """Run it, save its evidence in `folder`, and return its report."""
    story, error = Story(app), None
    scratch = Path(tempfile.mkdtemp(prefix="perdure-demo-"))
    mission = Mission(scratch / "home", audience, story)
    try:
        mission.run(read_app(app))
    except (PerdureError, Refusal, TimeoutError) as fault:
        error = str(fault) or "The mission took too long."
    finally:
        _clear_up(mission.stack, folder)
    checks, note = run_checks(mission.evidence), CAVEAT.replace("\n", " ")
    run = story.ending(mission.evidence, checks, error, note)
    report: Report = {
        "ok": run.state == "passed",
        "error": error,
        "checks": checks,
        "note": note,
        "evidence": str(folder),
        "seconds": run.seconds,
    }
    saved = mission.evidence.save(folder, report)
    process_logs = sorted(f"logs/{log.name}" for log in folder.glob("logs/*.log"))
    run.files = [REPLAY_FILE, *saved, *process_logs]
    _save_replay(run, folder)
    audience.show(run)
    return report


def _clear_up(stack: LocalStack, folder: Path) -> None:
    """Keep the stack's logs, and nothing else of it. A request to stop waits for this."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        stack.down()
        folder.mkdir(parents=True, exist_ok=True)
        if (logs := stack.home / "logs").is_dir():
            shutil.copytree(logs, folder / "logs", dirs_exist_ok=True)
        remove_tree(stack.home.parent)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _save_replay(run: Run, folder: Path) -> None:
    (folder / RUN_FILE).write_text(run.model_dump_json(indent=2) + "\n", encoding="utf-8")
    # It is made of the console's files, and a service is started by name.
    command = [*python_command("perdure_gateway.mission.replay"), str(folder / RUN_FILE)]
    try:
        subprocess.run([*command, REPLAY_FILE], check=True, timeout=limits.SLOW_REQUEST_SECONDS)
    except subprocess.SubprocessError:
        raise OSError(f"{folder / REPLAY_FILE} could not be written. The rest is saved.") from None
