"""A log entry as a line for people to read."""

import json
from collections.abc import Callable, Mapping
from typing import Any

Entry = Mapping[str, Any]

_SHORT_CHARS = 160
# What snapshots and forks carry. It is shown only in full.
_BULK = ("kept", "memory", "files", "inherited")


def describe(entry: Entry, *, full: bool) -> str:
    """One line, or with `full` the whole of each value, and any traceback on further lines."""
    gist = _GISTS.get(entry["kind"], _fields)(entry)
    if full:
        gist += "".join(f" {name}={_value(entry, name)}" for name in _bulk(entry))
    elif len(gist) > _SHORT_CHARS:
        gist = f"{gist[:_SHORT_CHARS]}..."
    # Only a line that begins in the first columns is an entry, so agents' text cannot forge one.
    gist = gist.replace("\n", "\\n")
    line = f"{entry['index']:>5}  {_moment(entry)}  {entry['kind']:<8} {gist}".rstrip()
    traceback = entry.get("error", {}).get("traceback", "") if full else ""
    return "\n".join([line, *(f"{'':8}| {each}" for each in traceback.splitlines())])


def describe_print(entry: Entry) -> str:
    """A `log` or an `unsaved` entry, with the time before each of its lines."""
    source, text = entry.get("stream", "perdure"), _GISTS[entry["kind"]](entry)
    return "\n".join(f"{_moment(entry)}  {source:<7}  {line}" for line in text.split("\n"))


def _moment(entry: Entry) -> str:
    return str(entry["at"][:23].replace("T", " "))


def _bulk(entry: Entry) -> list[str]:
    return [name for name in _BULK if name in entry or f"{name}_blob" in entry]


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


def _optional(entry: Entry, field: str, text: str) -> str:
    return text.format(entry[field]) if entry.get(field) else ""


def _start(entry: Entry) -> str:
    what, args = entry["tool"], _value(entry, "args")
    if not (target := entry.get("target")):
        return f"{what} {args}"
    notes = _optional(target, "at", ", at {}") + _optional(target, "card", ", with a card")
    verb = "send" if entry["via"] == "send" else "call"
    return f"{verb} {target['agent']} {target['method']} {args}{notes}"


def _verdict(entry: Entry) -> str:
    verdict = entry["verdict"]
    rules = [*verdict["rules"], *(f"{rule} (observed)" for rule in verdict["observed"])]
    why = verdict.get("contained") or ", ".join(rules) or "no rule"
    what = f"#{entry['start']} {entry['stage']}: {verdict['action']}"
    rewritten = _optional(entry, "args", ", on arguments that middleware changed")
    return f"{what} by {why}, revision {verdict['revision']}{rewritten}"


def _ruling(entry: Entry) -> str:
    ruling = entry["ruling"]
    what = f"#{entry['start']} {'approved' if ruling['approved'] else 'denied'}"
    return f"{what} by {ruling['by'] or ruling['how']}{_optional(ruling, 'note', ': {}')}"


def _schedule(entry: Entry) -> str:
    cron = _optional(entry, "cron", ", cron {!r}") + _optional(entry, "zone", " in {}")
    when = f"next {entry['next']}{cron}"
    return (
        f"{entry['method']} {when}, key {entry['id']}, by {entry['caller']} {_value(entry, 'args')}"
    )


def _branch(entry: Entry) -> str:
    going_on = _optional(entry, "method", "; {} goes on")
    return f"before #{entry['to']}, by {entry['by']}{going_on}"


def _grant(entry: Entry) -> str:
    lower, upper = entry["card"]["lowerBound"], entry["card"]["upperBound"]
    grants = [*lower["positive"], *(f"deny {each}" for each in upper["negative"])]
    grants += [f"except {each}" for each in lower["negative"]]
    grants += [f"at most {each}" for each in upper["positive"]]
    return f"card {entry['id']} by {entry['by']}: {'; '.join(grants)}"


# "#7" is the entry with index 7. A kind that is not here shows its fields as they are.
_GISTS: dict[str, Callable[[Entry], str]] = {
    "invoke": lambda e: f"{e['method']} {_value(e, 'args')} by {e['caller']}, key {e['key']}",
    "begin": lambda e: f"#{e['invocation']}",
    "finish": lambda e: f"#{e['invocation']} {_outcome(e)}",
    "start": _start,
    "admit": lambda e: f"#{e['start']}",
    "wait": lambda e: f"#{e['start']} until {e['until']}",
    "setback": lambda e: f"#{e['start']} {e['cause']} {_error(e)}",
    "defer": lambda e: f"#{e['start']}",
    "attempt": lambda e: f"#{e['start']} attempt {e['number']}",
    "verdict": _verdict,
    "hold": lambda e: f"#{e['start']} as {e['id']}, until {e['terms']['until']}",
    "ruling": _ruling,
    "abandon": lambda e: f"#{e['start']}",
    "end": lambda e: f"#{e['start']} {_outcome(e)}",
    "denial": lambda e: f"{e['verb']} {e['resource']}: {e['reason']}",
    "log": lambda e: e["text"].rstrip("\n"),
    "progress": lambda e: f"#{e['invocation']} {_value(e, 'value')}",
    "cancel": lambda e: f"#{e['invocation']} by {e['by']}",
    "schedule": _schedule,
    "unschedule": lambda e: f"key {e['id']}{_optional(e, 'by', ', by {}')}",
    "complete": lambda e: f"{e['name']} by {e['by']}: {_value(e, 'value')}",
    "snapshot": lambda e: "for an update" if e["barrier"] else "",
    "unsaved": lambda e: f"No snapshot was taken. {e['reason']}",
    "revert": lambda e: f"to {_branch(e)}",
    "fork": lambda e: f"of {e['source']} {_branch(e)}",
    "update": lambda e: f"to revision {e['revision']}, by {e['by']}",
    "park": lambda e: e["reason"],
    "resume": lambda e: _optional(e, "by", "by {}"),
    "delete": lambda e: f"by {e['by']}",
    "grant": _grant,
    "revoke": lambda e: f"card {e['id']} by {e['by']}",
    "lend": lambda e: f"card {e['id']} to {e['to']}, from {', '.join(e['parents'])}",
    "recall": lambda e: f"card {e['id']}",
}
