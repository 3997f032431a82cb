"""A log entry as a line for people to read."""

import json
from collections.abc import Callable, Mapping
from typing import Any

Entry = Mapping[str, Any]

_SHORT_CHARS = 160


def describe(entry: Entry, *, full: bool) -> str:
    """One line, or with `full` the whole of each value, and any traceback on further lines."""
    gist = _GISTS.get(entry["kind"], _fields)(entry)
    if not full and len(gist) > _SHORT_CHARS:
        gist = f"{gist[:_SHORT_CHARS]}..."
    # Only a line that begins in the first columns is an entry, so agents' text cannot forge one.
    gist = gist.replace("\n", "\\n")
    moment = entry["at"][:23].replace("T", " ")
    line = f"{entry['index']:>5}  {moment}  {entry['kind']:<8} {gist}".rstrip()
    traceback = entry.get("error", {}).get("traceback", "") if full else ""
    return "\n".join([line, *(f"{'':8}| {each}" for each in traceback.splitlines())])


def _value(entry: Entry, field: str) -> str:
    if blob := entry.get(f"{field}_blob"):
        return f"({blob['size']:,} bytes at {blob['href']})"
    return json.dumps(entry.get(field, entry.get(f"{field}_text")), ensure_ascii=False)


def _error(entry: Entry) -> str:
    return "{type}: {message}".format_map(entry["error"]) if "error" in entry else ""


def _outcome(entry: Entry) -> str:
    outcome = entry["outcome"]
    return f"{outcome} {_value(entry, 'result') if outcome == 'ok' else _error(entry)}"


def _fields(entry: Entry) -> str:
    shown = (name for name in entry if name not in ("index", "at", "kind"))
    return " ".join(f"{name}={entry[name]}" for name in shown)


# "#7" is the entry with index 7. A kind that is not here shows its fields as they are.
_GISTS: dict[str, Callable[[Entry], str]] = {
    "invoke": lambda e: f"{e['method']} {_value(e, 'args')} by {e['caller']}, key {e['key']}",
    "begin": lambda e: f"#{e['invocation']}",
    "finish": lambda e: f"#{e['invocation']} {_outcome(e)}",
    "start": lambda e: f"{e['tool']} {_value(e, 'args')}",
    "setback": lambda e: f"#{e['start']} {e['cause']} {_error(e)}",
    "attempt": lambda e: f"#{e['start']} attempt {e['number']}",
    "abandon": lambda e: f"#{e['start']}",
    "end": lambda e: f"#{e['start']} {_outcome(e)}",
    "denial": lambda e: f"{e['verb']} {e['resource']}: {e['reason']}",
    "log": lambda e: e["text"].rstrip("\n"),
}
