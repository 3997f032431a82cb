"""Starting the daemon at login. Files are enough for that, so no service manager is asked."""

import json
import os
import plistlib
import sys
from pathlib import Path

from perdure_guard.home import GuardHome
from perdure_guard.starting import daemon_command

_UNIT = "perdure-guard.service"
_LABEL = "perdure.guard"


def files(home: GuardHome, platform: str = sys.platform) -> dict[Path, str]:
    """On Windows there are none, and the first hook starts it."""
    if platform == "darwin":
        return {Path.home() / f"Library/LaunchAgents/{_LABEL}.plist": _plist(home)}
    if platform != "linux":
        return {}
    units = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    return {
        units / _UNIT: _unit(home),
        units / "default.target.d/perdure-guard.conf": f"[Unit]\nWants={_UNIT}\n",
    }


def _unit(home: GuardHome) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in daemon_command())
    return (
        "[Unit]\nDescription=perdure's guard\n\n"
        f"[Service]\nEnvironment={_quoted(f'PERDURE_HOME={home.root}')}\n"
        f"ExecStart={command}\nRestart=on-failure\nRestartSec=5\n"
        # What keeps its port open, and the servers that it has started, must outlive it.
        "KillMode=process\n"
    )


def _quoted(word: str) -> str:
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _plist(home: GuardHome) -> str:
    job = {
        "Label": _LABEL,
        "ProgramArguments": daemon_command(),
        "EnvironmentVariables": {"PERDURE_HOME": home.root},
        "RunAtLoad": True,
        "KeepAlive": {"Crashed": True},
        "StandardErrorPath": home.log,
    }
    return plistlib.dumps(job).decode()
