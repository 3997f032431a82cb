"""OpenClaw, through the plugin in `perdure_guard.install.plugins`."""

from typing import Any

from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting, merged
from perdure_guard.clients.payloads import text


class OpenClaw(Client):
    name = "openclaw"
    events = {
        "before_tool_call": "call",
        "tool_result": "result",
        "before_agent_run": "prompt",
        "session_start": "start",
        "session_end": "end",
    }
    mcp_name = r"(.+?)__(.+)"
    runs_hooks_in_project = False
    tools = {
        "exec": Shape("shell", "command", folder="workdir"),
        "process": Shape("shell", "data", typed=True),
        "read": Shape("read", "path"),
        "write": Shape("write", "path"),
        "edit": Shape("write", "path"),
        "apply_patch": Shape("write"),
        "web_fetch": Shape("fetch", "url"),
        "web_search": Shape("fetch"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        seen = self.sighting(payload, event)
        # Each event has the key, and not each has the id.
        seen.session = text(payload, "sessionKey", "sessionId")
        seen.cwd, seen.call_id = text(payload, "cwd"), text(payload, "toolCallId")
        seen.prompt, seen.result = text(payload, "prompt"), payload.get("result")
        self.identify(seen, text(payload, "toolName"), payload.get("params"))
        if payload.get("toolKind") == "code_mode_exec":
            seen.shape = Shape("other")  # Its command is JavaScript.
        return seen

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return Answer({"block": True, "blockReason": reason})

    def can_prompt(self, seen: Sighting) -> bool:
        return True

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        approval = {"title": f"Allow {seen.tool}?", "description": reason, "severity": "warning"}
        return Answer({"requireApproval": approval})

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return merged(answer, {"params": given})

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        return Answer({"result": result})

    def withhold(self, seen: Sighting, reason: str) -> Answer | None:
        return self.replace(seen, {"content": [{"type": "text", "text": reason}], "details": {}})
