"""Devin CLI, and the agent in Devin Desktop."""

from typing import Any

from perdure_guard.clients import payloads
from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting, refusal, specific
from perdure_guard.clients.payloads import text


class Devin(Client):
    name = "devin"
    project_variable = "DEVIN_PROJECT_DIR"
    tools = {
        "exec": Shape("shell", "command", folder="workdir"),
        "write_to_process": Shape("shell", "text_input", typed=True, also=("bytes_input",)),
        "read": Shape("read", "file_path"),
        "grep": Shape("read", "path"),
        "glob": Shape("read", "path"),
        "write": Shape("write", "file_path"),
        "edit": Shape("write", "file_path"),
        "notebook_edit": Shape("write", "notebook_path"),
        "apply_patch": Shape("write"),
        "webfetch": Shape("fetch", "url"),
    }

    def identify(self, seen: Sighting, tool: str, given: Any) -> None:
        super().identify(seen, tool, given)
        if tool == "mcp_call_tool":
            seen.as_mcp(text(seen.given, "server_name"), text(seen.given, "tool_name"))
            seen.given = payloads.arguments(seen.given.get("arguments"))

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return refusal({"decision": "block", "reason": reason}, reason)

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return Answer(specific("PreToolUse", updatedInput=given))
