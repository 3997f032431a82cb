"""Antigravity. It denies a call unless told `allow`, which leaves the user's policy in force."""

import contextlib
import re
from datetime import datetime
from typing import Any

from perdure_guard.clients import payloads
from perdure_guard.clients.dialect import Answer, Client, Prompt, Shape, Sighting, merged
from perdure_guard.clients.payloads import text

_REQUEST = re.compile(r"<USER_REQUEST>(.*?)(?:</USER_REQUEST>|\Z)", re.DOTALL)


class Antigravity(Client):
    name = "antigravity"
    # Its event after a call has no result, and it has none for a prompt.
    events = {"PreToolUse": "call"}
    mcp_name = r"mcp_([^_]+)_(.+)"
    runs_hooks_in_project = False
    tools = {
        "run_command": Shape("shell", "CommandLine", folder="Cwd"),
        "manage_task": Shape("shell", "Input", typed=True),
        "send_command_input": Shape("shell", "Input", typed=True),
        "view_file": Shape("read", "AbsolutePath"),
        "list_dir": Shape("read", "DirectoryPath"),
        "grep_search": Shape("read", "SearchPath"),
        "write_to_file": Shape("write", "TargetFile"),
        "replace_file_content": Shape("write", "TargetFile"),
        "multi_replace_file_content": Shape("write", "TargetFile"),
        "read_url_content": Shape("fetch", "Url"),
        "search_web": Shape("fetch"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        seen, call = self.sighting(payload, event), payloads.arguments(payload.get("toolCall"))
        if not event and "error" in payload:
            seen.moment = "other"
        seen.session = text(payload, "conversationId")
        seen.transcript = text(payload, "transcriptPath")
        seen.cwd = payloads.first_text(payload.get("workspacePaths"))
        self.identify(seen, text(call, "name"), call.get("args"))
        if seen.tool == "call_mcp_tool":
            seen.as_mcp(text(seen.given, "ServerName"), text(seen.given, "ToolName"))
            seen.given = payloads.arguments(seen.given.get("Arguments"))
        return seen

    def prompt_in(self, line: object) -> Prompt | None:
        """The user's own words stand between tags, beside what the client has added."""
        if not isinstance(line, dict) or line.get("type") != "USER_INPUT":
            return None
        content, at = text(line, "content"), 0
        with contextlib.suppress(ValueError, OSError, OverflowError):
            at = int(datetime.fromisoformat(text(line, "created_at")).timestamp() * 1e6)
        return Prompt(found[1] if (found := _REQUEST.search(content)) else content, at)

    def no_objection(self, seen: Sighting) -> Answer:
        return Answer({"decision": "allow"} if seen.moment == "call" else {})

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return Answer({"decision": "deny", "reason": reason})

    def can_prompt(self, seen: Sighting) -> bool:
        return True

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        # A remembered "always allow" would answer a plain `ask`.
        return Answer({"decision": "force_ask", "reason": reason})

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return merged(answer, {"overwrite": given})
