"""Codex CLI. It runs the tool on an `ask`, and on a denial with one key that it does not know."""

from typing import Any

from perdure_guard.clients.dialect import Answer, Client, Shape, Sighting, specific
from perdure_guard.clients.payloads import as_text


class Codex(Client):
    name = "codex"
    tools = {
        "Bash": Shape("shell", "command"),
        "apply_patch": Shape("write"),
        "view_image": Shape("read", "path"),
    }

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        # Codex demands the `allow`, and still applies its own approvals and sandbox.
        return Answer(specific("PreToolUse", permissionDecision="allow", updatedInput=given))

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        return Answer({"decision": "block", "reason": as_text(result)})
