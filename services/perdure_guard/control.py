"""Starting and stopping the daemon, and asking how it is."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil
import tenacity

from perdure_contracts import limits
from perdure_contracts.policy import Containment
from perdure_contracts.problems import Code, Refusal
from perdure_guard import porter, starting, wire
from perdure_guard.enrolled.folder import Folder
from perdure_guard.home import GuardHome
from perdure_guard.rules_file import revise
from perdure_guard.sessions import Sessions
from perdure_guard.stored import GuardSettings

T = TypeVar("T")


def start(home: GuardHome, rules: str | None = None, closed: bool | None = None) -> dict[str, Any]:
    """What is not given stays as it was. A daemon that is running takes the changes at once."""
    home.create()
    if rules and Folder(home).is_enrolled:
        fault = "This machine has its rules from its workspace. To stand alone, first run "
        raise Refusal(Code.CONFLICT, f"{fault}`perdure guard leave`.")
    if rules:
        revise(home, rules)
        home.write(home.settings, GuardSettings(rules_file=rules).model_dump_json().encode())
    if closed:
        home.write(home.closed_mark, b"")
    elif closed is not None:
        Path(home.closed_mark).unlink(missing_ok=True)
    daemon = starting.start(home)

    def has_ended() -> bool:
        return (daemon is None or daemon.poll() is not None) and not starting.is_running(home)

    _until(lambda: _ask_status(home) or has_ended(), limits.PROCESS_START_SECONDS)
    if not (found := status(home))["running"]:
        raise Refusal(Code.UNAVAILABLE, f"The guard did not start. {home.log} says why.")
    return found


def stop(home: GuardHome) -> bool:
    """Whether it was running. Its port closes too."""
    porter.dismiss(home)
    try:
        return stop_daemon(home)
    finally:
        porter.dismiss(home)  # A daemon that was starting may have hired one meanwhile.


def stop_daemon(home: GuardHome) -> bool:
    """Callers of its port wait for the next one."""
    if not starting.is_running(home):
        return False

    def has_stopped() -> bool:
        # Asked again and again, since one that is still starting does not listen yet.
        with contextlib.suppress(OSError):
            wire.ask(home, "stop", b"", 1)
        return not starting.is_running(home)

    if not _until(has_stopped, limits.PROCESS_STOP_SECONDS):
        with contextlib.suppress(psutil.NoSuchProcess):
            daemon = psutil.Process(int(Path(home.pid).read_text()))
            # A command may hold the lock, and the number be from before a reboot.
            if daemon.cmdline()[-2:] == starting.daemon_command()[-2:]:
                daemon.kill()
        _until(lambda: not starting.is_running(home), limits.PROCESS_STOP_SECONDS)
    return True


def status(home: GuardHome) -> dict[str, Any]:
    said = _ask_status(home)
    imposed = map(Containment.model_validate, said.pop("imposed", ()) if said else ())
    # A rule's lockdown is both the workspace's and this machine's.
    measures = {
        (each.name, each.measure): each for each in (*imposed, *Sessions(home).containment())
    }
    contained = [
        {"session": name + ":*" * (each.scope == "machine"), "measure": measure, "by": each.by}
        for (name, measure), each in measures.items()
    ]
    return {
        "running": said is not None,
        "home": home.root,
        "failure_mode": "closed" if home.fails_closed() else "open",
        "contained": sorted(contained, key=str),
    } | (said or {})


def _ask_status(home: GuardHome) -> dict[str, Any] | None:
    if not os.path.exists(home.path):
        return None
    try:
        return dict(json.loads(wire.ask(home, "status", b"", limits.GUARD_SILENCE_SECONDS)))
    except wire.Refused:
        raise
    except OSError:
        return None


def _until(condition: Callable[[], T], seconds: float) -> T | None:
    return tenacity.Retrying(
        retry=tenacity.retry_if_not_result(bool),
        wait=tenacity.wait_fixed(0.02),
        stop=tenacity.stop_after_delay(seconds),
        retry_error_callback=lambda _: None,
    )(condition)
