"""An entry's fields, flat."""

import json
from typing import Any

COLUMNS = {
    **{name: (name,) for name in ("kind", "action", "source", "client", "machine", "session")},
    "call_id": ("call_id",),
    "server": ("call", "tool", "server"),
    "tool": ("call", "tool", "name"),
    "verdict": ("verdict", "action"),
    "rules": ("verdict", "rules"),
    **{name: (name,) for name in ("outcome", "severity", "hold", "by", "name", "about")},
}
"""The short ones, each with its place in an event."""

CONTENTS = {
    "text": ("text",),
    "note": ("ruling", "note"),
    "args": ("call", "args"),
    "result": ("call", "result", "text"),
    "error": ("error", "message"),
    "details": ("details",),
    "redaction": ("redaction",),
}


def text_at(event: dict[str, Any], place: tuple[str, ...]) -> str:
    value: Any = {"source": "workspace"} | event
    for name in place:
        if (value := value.get(name)) is None:
            return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
