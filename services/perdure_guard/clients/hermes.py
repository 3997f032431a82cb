"""Hermes, through the plugin in `perdure_guard.install.plugins`. Its `approve` means "ask"."""

import hashlib
from typing import Any

from perdure_contracts import limits
from perdure_guard.clients import payloads
from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting
from perdure_guard.clients.payloads import as_text, text


class Hermes(Client):
    name = "hermes"
    events = {
        "pre_tool_call": "call",
        "transform_tool_result": "result",
        "pre_llm_call": "prompt",
        "on_session_start": "start",
        "on_session_finalize": "end",
    }
    tools = {
        "terminal": Shape("shell", "command", folder="workdir"),
        "process": Shape("shell", "data", typed=True),
        "read_file": Shape("read", "path"),
        "search_files": Shape("read", "path"),
        "write_file": Shape("write", "path"),
        "patch": Shape("write", "path"),
        "web_extract": Shape("fetch"),
        "web_search": Shape("fetch"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        seen, extra = super().read(payload, event), payloads.arguments(payload.get("extra"))
        seen.call_id, seen.prompt = text(extra, "tool_call_id"), text(extra, "user_message")
        seen.result = extra.get("result")
        return seen

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return Answer({"action": "block", "message": reason})

    def can_prompt(self, seen: Sighting) -> bool:
        # Only the plugin can see whether Hermes would approve without asking, as with --yolo.
        return seen.payload.get("can_prompt") is True

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        # Hermes remembers "always" under this key, which so covers this one call and no other.
        call = hashlib.sha256(as_text([seen.tool, seen.given]).encode()).hexdigest()[:16]
        shown, half = as_text(seen.given), limits.HOLD_PROMPT_CHARS // 2
        if (hidden := len(shown) - 2 * half) > 0:
            shown = f"{shown[:half]} [{hidden:,} MORE CHARACTERS ARE NOT SHOWN] {shown[-half:]}"
        message = f"{reason} The call: {shown}"
        return Answer({"action": "approve", "message": message, "rule_key": f"perdure:{call}"})

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        return Answer({"result": as_text(result)})
