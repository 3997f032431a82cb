"""Starts the daemon, apart from the client that needed it, of which it keeps only the variables."""

import os
import subprocess
import sys

from perdure_contracts import limits
from perdure_guard import locks
from perdure_guard.home import GuardHome, open_private


def daemon_command() -> list[str]:
    # These keep the user's project, as PYTHONPATH or as the working folder, off sys.path.
    return [sys.executable, "-E", "-P", "-m", "perdure_guard", "serve"]


def is_running(home: GuardHome) -> bool:
    if not os.path.exists(home.lock):
        return False
    with locks.trying(home.lock) as was_free:
        return not was_free


def start(home: GuardHome) -> "subprocess.Popen[bytes] | None":
    """Returns at once. Of several that are started together, one stays."""
    home.create()
    if is_running(home):
        return None
    if os.path.exists(home.log) and os.path.getsize(home.log) > limits.LOG_FILE_BYTES:
        os.replace(home.log, f"{home.log}.1")
    with open(home.log, "ab", opener=open_private) as log:
        return subprocess.Popen(
            daemon_command(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=home.root,
            env=os.environ | {"PERDURE_HOME": home.root},
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
