"""Transcripts as clients write them, cut down to one tool that ran."""

import json
import uuid

from perdure_contracts.http import rfc3339


def write_transcript(home, client, session, at, tool=None, *, failed=False):
    """Adds to the session's file, and returns its path."""
    call, time = uuid.uuid4().hex, {"timestamp": rfc3339(at)}
    if client == "claude-code":
        path, head = f".claude/projects/-proj/{session}.jsonl", {"type": "summary"}
        blocks = [
            {"type": "tool_use", "id": call, "name": tool or "Bash", "input": {}},
            {"type": "tool_result", "tool_use_id": call, "is_error": failed},
        ]
        lines = [{"sessionId": session, "message": {"content": [block]}} for block in blocks]
    elif client == "antigravity":
        path = f".gemini/antigravity-cli/brain/{session}/.system_generated/logs/transcript.jsonl"
        head, time = {"type": "USER_INPUT"}, {"created_at": rfc3339(at), "source": "MODEL"}
        ran = {"type": "RUN_COMMAND", "status": "ERROR" if failed else "DONE"}
        lines = [{"type": "PLANNER_RESPONSE", "status": "DONE"}, ran]
    elif client == "codex":
        path = f".codex/sessions/2030/01/31/rollout-2030-01-31T09-00-00-{session}.jsonl"
        head = {"type": "session_meta", "payload": {"id": session, "source": "exec"}}
        asked = {"type": "function_call", "call_id": call, "name": tool or "exec_command"}
        lines = [{"payload": asked}, {"payload": {"type": "function_call_output", "call_id": call}}]
    elif client == "copilot":
        path, head = f".copilot/session-state/{session}/events.jsonl", {"type": "session.start"}
        data = {"toolCallId": call, "toolName": tool or "bash", "success": not failed}
        lines = [{"type": f"tool.execution_{step}", "data": data} for step in ("start", "complete")]
    else:
        path, head = f".gemini/tmp/proj/chats/session-1-{session}.jsonl", {"sessionId": session}
        status = "error" if failed else "success"
        calls = [{"id": call, "name": tool or "run_shell_command", "status": status} | time]
        lines = [{"type": "gemini", "toolCalls": calls}] * 2
    file = home / path
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = [head] * (not file.exists()) + lines
    with file.open("a") as opened:
        opened.writelines(json.dumps(line | time) + "\n" for line in lines)
    return file
