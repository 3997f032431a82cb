"""Puts Hermes's tool calls through perdure's guard. Written by `perdure guard install`.

It runs in Hermes's own Python, so it has only the standard library. Hermes ignores an exception and
never times a plugin out, so both are seen to here.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

_GUARD = json.loads(Path(__file__).with_name("guard.json").read_bytes())
_UNCHECKED = "perdure could not check this, so it is refused. Run `perdure doctor`."
_EXTRA = ("tool_call_id", "result", "user_message")


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", _before_call)
    ctx.register_hook("transform_tool_result", _after_call)
    for event in ("pre_llm_call", "on_session_start", "on_session_finalize"):
        ctx.register_hook(event, partial(_tell, event))


def _before_call(**fields: Any) -> dict[str, Any] | None:
    return _ask("pre_tool_call", fields, {"action": "block", "message": _UNCHECKED}) or None


def _after_call(**fields: Any) -> Any:
    return _ask("transform_tool_result", fields, {"result": _UNCHECKED}).get("result")


def _tell(event: str, /, **fields: Any) -> None:
    _ask(event, fields, {})


def _ask(event: str, fields: dict[str, Any], refusal: dict[str, Any]) -> dict[str, Any]:
    try:
        folder = os.environ.get("TERMINAL_CWD", "")
        payload = {
            "hook_event_name": event,
            "session_id": fields.get("session_id") or fields.get("task_id"),
            "cwd": folder if os.path.isabs(folder) else None,
            "tool_name": fields.get("tool_name"),
            "tool_input": fields.get("args"),
            "extra": {key: fields.get(key) for key in _EXTRA},
            "can_prompt": _would_ask(),
        }
        done = subprocess.run(
            [_GUARD["hook"], "hermes", event],
            input=json.dumps(payload, default=str).encode(),
            capture_output=True,
            timeout=_GUARD["seconds"],
            check=True,
        )
        return dict(json.loads(done.stdout or b"{}"))
    except RecursionError:
        return refusal
    except (OSError, ValueError, subprocess.SubprocessError):
        return refusal if os.path.exists(_GUARD["closed_mark"]) else {}


def _would_ask() -> bool:
    """With --yolo, and in a cron job if so set, Hermes approves a plugin's question by itself."""
    is_bypassed = getattr(sys.modules.get("tools.approval"), "is_approval_bypass_active", None)
    return is_bypassed is not None and not is_bypassed() and "HERMES_CRON_SESSION" not in os.environ
