"""An entry of the record as one line for a person."""

import json
from typing import Any

_WIDTH = 160


def describe(entry: dict[str, Any]) -> str:
    event = entry["event"]
    call, get = event.get("call", {}), event.get
    tool = call.get("tool", {})
    verdict, ruling = get("verdict", {}), get("ruling", {})
    is_result = event["kind"] == "result"
    said = call.get("result", {}).get("text") if is_result else call.get("args") or get("details")
    rules = [*verdict.get("rules", ()), *(f"{r} observed" for r in verdict.get("observed", ()))]
    session, machine = get("session", ""), get("machine", "")
    parts = (
        event["kind"],
        get("action"),
        session
        if session.startswith(f"{machine}:")
        else "@".join(filter(None, (session, machine))),
        "/".join(filter(None, (tool.get("server"), tool.get("name")))) or get("name"),
        verdict.get("action"),
        f"({', '.join(rules)})" if rules else "",
        verdict.get("contained") and f"({verdict['contained']})",
        "" if ruling.get("how") in (None, "person") else f"({ruling['how']})",
        get("outcome"),
        get("by") and f"by {event['by']}",
        get("about") and f"about {', '.join(map(str, event['about']))}",
        _short(get("text") or ruling.get("note") or said),
    )
    line = " ".join(filter(None, parts)).replace("\n", "\\n")
    return f"{entry['index']:>6} {entry['time'][:19]}Z {line}"


def _short(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False) if value else ""
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}…"
