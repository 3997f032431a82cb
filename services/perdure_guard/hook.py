"""`perdure-hook CLIENT [EVENT]`: a client's payload in, its answer out.

This runs twice for every tool call, so it reads nothing itself: the bytes go to the daemon, and
what comes back is printed. Importing json alone would cost more than all the rest.
"""

import os
import sys
import time

from perdure_contracts import limits
from perdure_guard import wire
from perdure_guard.home import GuardHome

HINTS = ("CLAUDE_PROJECT_DIR", "DEVIN_PROJECT_DIR", "COPILOT_CLI")
"""The variables that tell one client from another, or name the project."""


def main() -> None:
    if not 2 <= len(sys.argv) <= 3 or sys.argv[1].startswith("-"):
        # Not 2, which clients take for a refusal.
        sys.exit("Usage: perdure-hook CLIENT [EVENT]. `perdure guard install` registers it.")
    # One deadline for both ways to an answer, since most clients run a tool whose hook is late.
    until = time.monotonic() + limits.HOOK_DECISION_SECONDS
    home, payload = GuardHome(), _payload()
    fields = [*sys.argv[1:], ""][:2]
    fields += [_folder(), *(os.environ.get(name, "") for name in HINTS)]
    head = b"".join(os.fsencode(field) + b"\0" for field in fields)
    answer = b""
    # A large payload is judged in this process, so that it stalls no other session.
    if len(payload) <= limits.GUARD_DAEMON_BYTES:
        try:  # noqa: SIM105
            answer = wire.ask(home, "hook", head + payload, limits.GUARD_SILENCE_SECONDS, until)
        except (OSError, ValueError):
            pass
    if not answer:
        from perdure_guard.hooks import fallback

        answer = fallback.answer(home, head, payload, until, finish)
    finish(answer)


def finish(answer: bytes) -> None:
    status, out, error = answer.split(b"\0", 2)
    try:
        for stream, data in ((sys.stdout, out), (sys.stderr, error)):
            stream.buffer.write(data)
            stream.flush()
    finally:
        os._exit(int(status))  # The interpreter's own exit takes milliseconds.


def _payload() -> bytes:
    """One byte more than the limit, if there is more. The client may not survive a broken pipe."""
    source = sys.stdin.buffer
    payload = source.read(limits.HOOK_PAYLOAD_BYTES + 1)
    while len(payload) > limits.HOOK_PAYLOAD_BYTES and source.read(limits.MIB):
        pass
    return payload


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""
