"""Gemini CLI. An `ask` hangs it when nobody is there, and a hook cannot tell whether anyone is."""

from typing import Any

from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting, refusal, specific
from perdure_guard.clients.payloads import as_text, text


class Gemini(Client):
    name = "gemini"
    events = {
        "BeforeTool": "call",
        "AfterTool": "result",
        "BeforeAgent": "prompt",
        "SessionStart": "start",
        "SessionEnd": "end",
    }
    mcp_name = r"mcp_([^_]+)_(.+)"
    tools = {
        "run_shell_command": Shape("shell", "command", folder="dir_path"),
        "read_file": Shape("read", "file_path"),
        "read_many_files": Shape("read", "include"),
        "list_directory": Shape("read", "dir_path"),
        "glob": Shape("read", "dir_path"),
        "grep_search": Shape("read", "dir_path"),
        "write_file": Shape("write", "file_path"),
        "replace": Shape("write", "file_path"),
        "web_fetch": Shape("fetch", "url"),
        "google_web_search": Shape("fetch"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        seen, context = super().read(payload, event), payload.get("mcp_context")
        if server := text(context, "server_name"):
            seen.as_mcp(server, text(context, "tool_name") or seen.tool)
        if isinstance(seen.result, dict) and "llmContent" in seen.result:
            seen.result = seen.result["llmContent"]
        return seen

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return refusal({"decision": "deny", "reason": reason}, reason)

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return Answer(specific("BeforeTool", tool_input=given))

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        return Answer({"decision": "block", "reason": as_text(result)})
