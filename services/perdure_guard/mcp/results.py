"""The part of a tool's result that rules and redaction see.

That is all of it but media and the protocol's own handles. Base64 can look like a secret, and a
placeholder in it would ruin a picture or lose a task.
"""

import base64
import contextlib
from collections.abc import Iterator
from typing import Any

from perdure_contracts import mcp
from perdure_contracts.mcp import Json

_HANDLES = ("requestState", "taskId", "task")
_SAYS_SOMETHING = frozenset({"content", "structuredContent", "toolResult", "result", "error"})


def readable(result: Any) -> Any:
    """A copy without media and handles, in which a blob that is text is shown as that text."""
    if not isinstance(result, dict):
        return result
    view = {name: value for name, value in result.items() if name not in _HANDLES}
    if isinstance(result.get("content"), list):
        view["content"] = [_readable_block(block) for block in result["content"]]
    return view


def restored(result: Any, redacted: Any) -> Any:
    """`redacted`, which came from `readable(result)`, with what was left out put back."""
    if not isinstance(result, dict):
        return redacted
    whole = redacted | {name: result[name] for name in _HANDLES if name in result}
    if isinstance(result.get("content"), list):
        whole["content"] = list(_restored_blocks(result["content"], redacted["content"]))
    return whole


def task_in(result: object) -> str | None:
    """The id of the task that will have the real result."""
    task = mcp.part(result, "task").get("taskId") or mcp.part(result).get("taskId")
    return task if isinstance(task, str) else None


def needs_input(result: object) -> bool:
    return mcp.part(result).get("resultType") == "input_required"


def is_interim(result: object) -> bool:
    """Whether it only says that the result is still to come."""
    deferred = needs_input(result) or task_in(result) is not None
    return deferred and _SAYS_SOMETHING.isdisjoint(mcp.part(result))


def _is_media(block: object) -> bool:
    return mcp.part(block).get("type") in ("image", "audio") and "data" in mcp.part(block)


def _readable_block(block: Any) -> Any:
    if _is_media(block):
        return block | {"data": ""}
    if "blob" in (resource := mcp.part(block, "resource")):
        return block | {"resource": resource | {"blob": _text_of(resource["blob"])}}
    return block


def _restored_blocks(blocks: list[Any], redacted: list[Any]) -> Iterator[Any]:
    for block, clean in zip(blocks, redacted, strict=True):
        if _is_media(block):
            yield clean | {"data": block["data"]}
        elif "blob" in mcp.part(block, "resource"):
            blob, text = block["resource"]["blob"], clean["resource"]["blob"]
            if text != _text_of(blob):
                blob = base64.b64encode(text.encode()).decode()
            yield clean | {"resource": clean["resource"] | {"blob": blob}}
        else:
            yield clean


def _text_of(blob: Any) -> str:
    with contextlib.suppress(ValueError, TypeError):
        return base64.b64decode(blob).decode()
    return ""


def withheld(field: str, value: object, reason: str) -> Json:
    """What stands in the place of a `result` or an `error` that the client may not have."""
    if field == "error":
        return {"code": int(mcp.ErrorCode.INTERNAL), "message": reason}
    kind = {"resultType": "complete"} if "resultType" in mcp.part(value) else {}
    return mcp.text_result(reason, failed=True) | kind


def refusal(request: Json, reason: str) -> Json:
    """A tool error, which the model reads, unless the client expects a task and nothing else."""
    if mcp.part(request, "params").get("task") is not None and not mcp.is_current(request):
        return mcp.Fault(mcp.ErrorCode.INVALID_REQUEST, reason).answer(request)
    return mcp.answer(request, mcp.text_result(reason, failed=True))
