"""Reading this machine's own record, whether or not the daemon runs."""

import contextlib
from pathlib import Path
from typing import Any

import tenacity

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_guard import locks, wire
from perdure_guard.enrolled.folder import Folder
from perdure_guard.home import GuardHome, open_private
from perdure_guard.inbox import Inbox
from perdure_guard.workspace import workspace_of
from perdure_ledger import local
from perdure_ledger.key_files import signer_at


def log(home: GuardHome, count: int) -> list[dict[str, Any]]:
    """The newest entries, the oldest first."""
    _catch_up(home)
    folder = Folder(home).spool if Folder(home).is_enrolled else Path(home.record)
    return [{"index": each.index} | each.body for each in local.newest(folder, count)]


def export(home: GuardHome, file: str) -> str:
    """Returns the public key that verifies it."""
    if Folder(home).is_enrolled:
        fault = "This machine's entries are in its workspace's record. Use `perdure record export`."
        raise Refusal(Code.CONFLICT, fault)
    _catch_up(home)
    signer = signer_at(Path(home.record_key))
    lines = local.export(Path(home.record), signer)
    with open(file, "wb", opener=open_private) as out:
        out.writelines(lines)
    return signer.public_key


def _catch_up(home: GuardHome) -> None:
    if not Path(home.inbox).exists():
        fault = f"The guard has never run in {home.root}. Begin with `perdure guard install`."
        raise Refusal(Code.NOT_FOUND, fault)
    for attempt in tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((ConnectionError, FileNotFoundError)),
        wait=tenacity.wait_fixed(0.05),
        stop=tenacity.stop_after_delay(limits.PROCESS_START_SECONDS),
        reraise=True,
    ):
        # A daemon that is starting has the lock before it listens.
        with attempt, locks.trying(home.lock) as is_ours:
            if is_ours:
                with contextlib.closing(workspace_of(home)) as workspace:
                    Inbox(home, workspace).seal()
            else:
                wire.ask(home, "seal", b"", limits.GUARD_SILENCE_SECONDS)
