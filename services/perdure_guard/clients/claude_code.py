"""Claude Code. Its `allow` would skip the user's own prompt, so it is never sent."""

from typing import Any

from perdure_guard.clients.dialect import (
    Answer,
    Client,
    Shape,
    Sighting,
    merged,
    permission,
    specific,
)

_STRUCTURE = {"type", "mode", "status", "filePath", "url"}
"""The keys of a result whose values Claude Code checks, or which repeat the call."""


class ClaudeCode(Client):
    name = "claude-code"
    project_variable = "CLAUDE_PROJECT_DIR"
    events = {**Client.events, "PostToolUseFailure": "failure"}
    tools = {
        "Bash": Shape("shell", "command"),
        "PowerShell": Shape("shell", "command"),
        "Monitor": Shape("shell", "command", optional=True),
        "Read": Shape("read", "file_path"),
        "Glob": Shape("read", "path"),
        "Grep": Shape("read", "path"),
        "Write": Shape("write", "file_path"),
        "Edit": Shape("write", "file_path"),
        "MultiEdit": Shape("write", "file_path"),
        "NotebookEdit": Shape("write", "notebook_path"),
        "WebFetch": Shape("fetch", "url"),
        "WebSearch": Shape("fetch"),
    }

    def can_prompt(self, seen: Sighting) -> bool:
        return True

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        return Answer(permission("ask", reason))

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        return merged(answer, specific("PreToolUse", updatedInput=given))

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        if seen.moment != "result":
            return None
        return Answer(specific("PostToolUse", updatedToolOutput=result))

    def withhold(self, seen: Sighting, reason: str) -> Answer | None:
        # A replacement that lacks the tool's own shape is ignored.
        if seen.shape.kind == "mcp" or not isinstance(seen.result, dict):
            is_blocks = isinstance(seen.result, list)
            answer = self.replace(seen, [{"type": "text", "text": reason}] if is_blocks else reason)
        else:
            answer = self.replace(seen, _emptied(seen.result, reason))
        if answer and not seen.payload:
            # It was not read, so its shape is unknown. All that surely works is to end the turn.
            answer = merged(answer, {"continue": False, "stopReason": reason})
        return answer and merged(answer, {"decision": "block", "reason": reason})


def _emptied(value: Any, reason: str) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in _STRUCTURE and isinstance(item, str) else _emptied(item, reason)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return []
    return reason if isinstance(value, str) and value else value
