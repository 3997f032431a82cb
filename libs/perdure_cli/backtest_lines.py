"""A backtest as lines for a person."""

from collections.abc import Iterator
from typing import Any

Document = dict[str, Any]


def describe_change(change: Document) -> str:
    tool, recorded, draft = change["tool"], change["recorded"], change["draft"]
    parts = (
        change["session"],
        "/".join(filter(None, (tool["server"], tool["name"]))),
        "result:" if change["stage"] == "result" else "call:",
        f"{_verdict(recorded)} -> {_verdict(draft)}",
        change["hidden"] and f"[uncertain: {', '.join(change['hidden'])}]",
        change["preview"],
    )
    line = " ".join(filter(None, parts))
    return _one_line(f"{change['index']:>6} {change['time'][:19]}Z {line}")


def describe_summary(page: Document) -> Iterator[str]:
    summary = page["summary"]
    yield f"{summary['changed']:,} of {summary['calls']:,} calls would change."
    for shift in summary["shifts"]:
        yield f"  {shift['calls']:>8,}  {shift['stage']}: {shift['recorded']} -> {shift['draft']}"
    if matches := {rule: calls for rule, calls in summary["matches"].items() if calls}:
        yield "Calls that each rule matches:"
        yield from (f"  {calls:>8,}  {rule}" for rule, calls in matches.items())
    if idle := [rule for rule, calls in summary["matches"].items() if not calls]:
        yield f"No call matches: {', '.join(idle)}."
    if summary["uncertain"]:
        yield f"For {summary['uncertain']:,}, the record hides something that the draft reads:"
        for spot in summary["blind_spots"]:
            what = f"{spot['rule']} reads {spot['field']}, first in entry {spot['first']}"
            yield _one_line(f"  {spot['calls']:>8,}  {what}")
    if page["read"] < page["entries"]:
        yield f"Only {page['read']:,} of the period's {page['entries']:,} entries were read."


def _verdict(verdict: Document) -> str:
    why = verdict["contained"] or ", ".join(verdict["rules"])
    return f"{verdict['action']} ({why})" if why else str(verdict["action"])


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")
