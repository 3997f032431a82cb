"""What the latest commands came to, since an agent runs the same few again and again."""

from perdure_contracts import limits
from perdure_gate.shell.findings import Exhausted, Findings
from perdure_gate.shell.walk import follow

_remembered: dict[tuple[str, str, str], Findings] = {}
"""Any thread may use it: what is in it never changes, and each use is one operation."""


def findings_of(command: str | list[str], cwd: str, home: str) -> Findings:
    """They are the caller's own, to add to."""
    if isinstance(command, list):
        return _followed(command, cwd, home)
    if known := _remembered.get((command, cwd, home)):
        return known.copy()
    found = _followed(command, cwd, home)
    if len(command) + len(cwd) + len(home) <= limits.REMEMBERED_COMMAND_CHARS and _is_small(found):
        if len(_remembered) >= limits.REMEMBERED_COMMANDS:
            _remembered.clear()
        _remembered[command, cwd, home] = found.copy()
    return found


def _followed(command: str | list[str], cwd: str, home: str) -> Findings:
    found = Findings()
    try:
        follow(command, cwd, home, found)
    except Exhausted:
        found.opaque = True
    except RecursionError:
        # That depends on the caller's stack too, so it must not be remembered.
        found.is_cut_short, found.steps = True, limits.SHELL_STEPS
    return found


def _is_small(found: Findings) -> bool:
    """Braces and variables can make much of a short text, but never without spending steps."""
    return found.steps <= limits.REMEMBERED_COMMAND_STEPS
