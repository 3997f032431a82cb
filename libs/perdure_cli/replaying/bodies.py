"""How the bodies of two HTTP requests differ."""

import contextlib
import difflib
import itertools
import json

_SHOWN_LINES = 40


def difference(logged: bytes, issued: bytes) -> str:
    diff = difflib.unified_diff(_lines(logged), _lines(issued), n=1, lineterm="")
    lines = ["..." if line[0] == "@" else line for line in itertools.islice(diff, 3, None)]
    if not lines:
        return "The bodies differ only in their spacing or their escapes."
    if (more := len(lines) - _SHOWN_LINES) > 0:
        lines[_SHOWN_LINES:] = [f"And {more:,} more lines."]
    return "\n".join(["The body that was sent (-), and the one that the code sends (+):", *lines])


def _lines(body: bytes) -> list[str]:
    """JSON gets a line for each value, and for each line of a prompt."""
    text = body.decode(errors="backslashreplace")
    with contextlib.suppress(ValueError, RecursionError):
        text = json.dumps(json.loads(text), indent=1, ensure_ascii=False).replace("\\n", "\\n\n")
    return text.splitlines()
