"""GitHub Copilot CLI. Its `allow` would skip the user's own prompt, so it is never sent.

A hook in Claude Code's settings gets Claude Code's keys and tool names, with Copilot's arguments.
"""

from typing import Any

from perdure_guard.clients.dialect import (
    Answer,
    Client,
    Moment,
    Shape,
    Sighting,
    merged,
    permission,
    refusal,
)
from perdure_guard.clients.payloads import as_text, first, text

_OWN_NAMES = {"Bash": "bash", "Read": "view", "Write": "create", "Edit": "edit", "Grep": "grep"}
_OWN_NAMES |= {"Glob": "glob", "WebFetch": "web_fetch"}
_BORROWED_EVENTS: dict[str, Moment] = {**Client.events, "PostToolUseFailure": "failure"}


class Copilot(Client):
    name = "copilot"
    events = {
        "preToolUse": "call",
        "postToolUse": "result",
        "postToolUseFailure": "failure",
        "userPromptSubmitted": "prompt",
        "sessionStart": "start",
        "sessionEnd": "end",
    }
    mcp_name = r"(.+)-(.+)"
    asks_about_paths = True
    tools = {
        "bash": Shape("shell", "command"),
        "powershell": Shape("shell", "command"),
        "write_bash": Shape("shell", "input", typed=True),
        "view": Shape("read", "path"),
        "grep": Shape("read", "path"),
        "rg": Shape("read", "path"),
        "glob": Shape("read", "path"),
        "create": Shape("write", "path"),
        "edit": Shape("write", "path"),
        "apply_patch": Shape("write"),
        "web_fetch": Shape("fetch", "url"),
    }

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        event = text(payload, "hook_event_name") or event or _event_of(payload)
        moment = self.events.get(event) or _BORROWED_EVENTS.get(event, "other")
        seen = Sighting(moment, event, payload, text(payload, "sessionId", "session_id"))
        seen.cwd, seen.prompt = text(payload, "cwd"), text(payload, "prompt")
        result = first(payload, "toolResult", "tool_result")
        seen.result = text(result, "textResultForLlm", "text_result_for_llm")
        seen.result = seen.result or text(payload, "error")
        tool = text(payload, "toolName", "tool_name")
        self.identify(seen, _OWN_NAMES.get(tool, tool), first(payload, "toolArgs", "tool_input"))
        return seen

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return refusal(_permission(seen, "deny", reason), reason)

    def can_prompt(self, seen: Sighting) -> bool:
        return True  # Where nobody can answer, Copilot denies the call.

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        return Answer(_permission(seen, "ask", reason))

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return merged(answer, {"modifiedArgs": given})

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        if seen.moment != "result":
            return None
        modified = {"resultType": "success", "textResultForLlm": as_text(result)}
        return Answer({"modifiedResult": modified})


def _permission(seen: Sighting, decision: str, reason: str) -> dict[str, Any]:
    flat = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return flat | permission(decision, reason) if seen.event == "PreToolUse" else flat


def _event_of(payload: dict[str, Any]) -> str:
    """Its payloads do not name their event."""
    if "toolName" not in payload:
        return "userPromptSubmitted" if "prompt" in payload else ""
    if "error" in payload:
        return "postToolUseFailure"
    return "postToolUse" if "toolResult" in payload else "preToolUse"
