"""Cursor. A call raises a general event and a narrow one, and only a narrow one can ask."""

from typing import Any

from perdure_guard.clients import cursor_mode, payloads
from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting, merged, refusal
from perdure_guard.clients.payloads import text

_ASKING_EVENTS = ("beforeShellExecution", "beforeMCPExecution")


class Cursor(Client):
    name = "cursor"
    events = {
        "preToolUse": "call",
        "beforeShellExecution": "call",
        "beforeMCPExecution": "call",
        "beforeReadFile": "call",
        "postToolUse": "result",
        "beforeSubmitPrompt": "prompt",
        "sessionStart": "start",
        "sessionEnd": "end",
    }
    mcp_name = r"MCP:()(.+)"
    runs_hooks_in_project = False
    tools = {
        "Shell": Shape("shell", "command", folder="working_directory"),
        "Read": Shape("read", "file_path"),
        "Grep": Shape("read", "file_path"),
        "Write": Shape("write", "file_path"),
        "Delete": Shape("write", "file_path"),
        "WebFetch": Shape("fetch", "url"),
        "WebSearch": Shape("fetch"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        event = text(payload, "hook_event_name") or event
        # Under Claude Code's settings an event may have its name there.
        moment = self.events.get(event) or Client.events.get(event, "other" if event else "call")
        seen = Sighting(moment, event, payload, text(payload, "conversation_id", "session_id"))
        seen.cwd = text(payload, "cwd") or payloads.first_text(payload.get("workspace_roots"))
        seen.call_id, seen.prompt = text(payload, "tool_use_id"), text(payload, "prompt")
        seen.result = payloads.unpacked(payload.get("tool_output"))
        tool, given = text(payload, "tool_name"), payload.get("tool_input")
        if event == "beforeShellExecution":
            tool, given = "Shell", {"command": payload.get("command")}
        elif event == "beforeReadFile":
            tool, given = "Read", {"file_path": payload.get("file_path")}
        elif event == "beforeMCPExecution":
            tool = f"MCP:{tool.removeprefix('MCP:')}"
        self.identify(seen, tool, given)
        return seen

    def no_objection(self, seen: Sighting) -> Answer:
        if seen.moment == "call":
            return Answer({"permission": "allow"})
        return Answer({"continue": True} if seen.moment == "prompt" else {})

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return refusal(_permission("deny", reason), reason)

    def can_prompt(self, seen: Sighting) -> bool:
        if seen.shape.kind not in ("shell", "mcp"):
            return False
        is_sure_to_come = seen.event in _ASKING_EVENTS or cursor_mode.has_hooks(_ASKING_EVENTS)
        return is_sure_to_come and cursor_mode.is_allowlist(seen.cwd)

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        if seen.event in _ASKING_EVENTS:
            return Answer(_permission("ask", reason))
        return self.no_objection(seen)  # The narrow event follows, and asks.

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return merged(answer, {"updated_input": given}) if seen.event == "preToolUse" else answer

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        return Answer({"updated_mcp_tool_output": result}) if seen.shape.kind == "mcp" else None

    def withhold(self, seen: Sighting, reason: str) -> Answer | None:
        return self.replace(seen, {"content": [{"type": "text", "text": reason}], "isError": True})


def _permission(decision: str, reason: str) -> dict[str, Any]:
    return {"permission": decision, "user_message": reason, "agent_message": reason}
