"""Running PostgreSQL for root, which it refuses to be.

A plain change of user would shut it out of root's home and cache, and opening those up would be
worse. So it gets another uid, and keeps its way into root's folders. Both commands come with
util-linux, and both exec, so the pid that we start is the server's.
"""

import os
import subprocess
from pathlib import Path

from perdure_contracts.problems import Code, Refusal

_NOBODY = 65534

WAYS = {
    # Inside, root's files are its own. Outside it is still root, but with no capability.
    "a user namespace": ["unshare", "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"],
    # For containers, which as a rule forbid user namespaces and allow this one capability.
    "the user nobody": [
        "setpriv",
        f"--reuid={_NOBODY}",
        f"--regid={_NOBODY}",
        "--clear-groups",
        "--no-new-privs",
        "--securebits=+no_setuid_fixup",
        "--inh-caps=-all,+dac_override",
        "--ambient-caps=+dac_override",
    ],
}


def command_prefix(program: Path, folder: Path) -> list[str]:
    """What to put before `program` so that it is not root, and can still write in `folder`."""
    if os.geteuid() != 0:
        return []
    failures = []
    for way, prefix in WAYS.items():
        trial = [
            *prefix,
            "/bin/sh",
            "-c",
            'test -x "$0" && test -w "$1"',
            str(program),
            str(folder),
        ]
        try:
            result = subprocess.run(trial, capture_output=True, text=True, errors="replace")
        except OSError as error:
            failures.append(f"  With {way}: {error}")
            continue
        if result.returncode == 0:
            return prefix
        failures.append(f"  With {way}: {result.stderr.strip() or f'no access to {folder}'}")
    raise Refusal(
        Code.UNAVAILABLE,
        "PostgreSQL does not run as root, and could not be given another user.\n"
        + "\n".join(failures)
        + "\nRun perdure as an ordinary user, or install util-linux.",
    )
