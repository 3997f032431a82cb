"""The Model Context Protocol, as far as the gateway and the guard speak it themselves.

The official package takes over a second to import and re-encodes what it carries, so it is used
only in tests, as the client and the server on either side.
"""

import base64
import binascii
import json
from collections.abc import Mapping
from enum import IntEnum
from importlib import metadata
from typing import Any

CURRENT = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
"""The revisions that begin with `initialize`, the newest first."""

CALL = "tools/call"
LIST = "tools/list"

VERSION_META = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_META = "io.modelcontextprotocol/clientCapabilities"
SERVER_META = "io.modelcontextprotocol/serverInfo"

Json = dict[str, Any]
"""An object of the protocol. It may hold fields that are newer than this code."""


class ErrorCode(IntEnum):
    PARSE = -32700
    INVALID_REQUEST = -32600
    NO_SUCH_METHOD = -32601
    INVALID_PARAMS = -32602
    INTERNAL = -32603
    HEADER_MISMATCH = -32020
    UNSUPPORTED_VERSION = -32022


class Fault(Exception):
    """A message that is answered with a JSON-RPC error."""

    def __init__(self, code: ErrorCode, text: str, data: Json | None = None) -> None:
        super().__init__(text)
        self.code = code
        self.data = data

    def answer(self, request: object = None) -> Json:
        identifier = request.get("id") if isinstance(request, dict) else None
        error: Json = {"code": int(self.code), "message": str(self)}
        if self.data:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": identifier if is_id(identifier) else None, "error": error}


def is_id(value: object) -> bool:
    return type(value) in (str, int)


def part(message: object, *path: str) -> Json:
    """The object at `path`, or an empty one."""
    for name in path:
        message = message.get(name) if isinstance(message, dict) else None
    return message if isinstance(message, dict) else {}


def is_current(request: Json) -> bool:
    """Whether the request says its own revision, and so had no handshake before it."""
    return VERSION_META in part(request, "params", "_meta")


def answer(request: Json, result: Json) -> Json:
    if is_current(request):
        result = result | {"resultType": "complete"}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def text_result(text: str, *, failed: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def encode(message: object) -> bytes:
    """On one line. Half of a surrogate pair has no UTF-8, and so keeps its escape."""
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def header_text(value: str) -> str | None:
    """What a routing header says, or nothing if its wrapping is broken."""
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2].encode(), validate=True).decode()
    except (binascii.Error, UnicodeError):
        return None


def check_headers(request: Json, headers: Mapping[str, str], *, required: bool) -> None:
    """Refuse a request whose routing headers, named in lower case, contradict its body."""
    params = part(request, "params")
    expected = {"mcp-method": request.get("method")}
    if request.get("method") == CALL:
        expected["mcp-name"] = params.get("name")
    if is_current(request):
        expected["mcp-protocol-version"] = params["_meta"][VERSION_META]
    for name, value in expected.items():
        if header_text(headers[name]) != value if name in headers else required:
            text = f"The header {name} does not match the request's body. Send the same in both."
            raise Fault(ErrorCode.HEADER_MISMATCH, text)


def check_revision(request: Json) -> None:
    if not is_current(request):
        return
    meta = request["params"]["_meta"]
    if meta[VERSION_META] != CURRENT:
        data = {"supported": [CURRENT], "requested": meta[VERSION_META]}
        raise Fault(ErrorCode.UNSUPPORTED_VERSION, f"Use the revision {CURRENT}.", data)
    if CAPABILITIES_META not in meta:
        raise Fault(ErrorCode.INVALID_PARAMS, f"params._meta lacks {CAPABILITIES_META}. Add it.")


def listing(request: Json, result: Json) -> Json:
    """The answer to a request for something that the current revision lets a client keep."""
    fresh = {"ttlMs": 0, "cacheScope": "private"} if is_current(request) else {}
    return answer(request, result | fresh)


def introduce(request: Json, name: str, instructions: str) -> Json:
    """What a server that has only tools answers to any request but `LIST` and `CALL`."""
    about = {"name": name, "version": metadata.version("perdure")}
    offer: Json = {"capabilities": {"tools": {}}, "instructions": instructions}
    match request["method"], is_current(request):
        case "server/discover", True:
            offer |= {"supportedVersions": [CURRENT], "_meta": {SERVER_META: about}}
            return listing(request, offer)
        case "initialize", False:
            wanted = part(request, "params").get("protocolVersion")
            agreed = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
            return answer(request, offer | {"protocolVersion": agreed, "serverInfo": about})
        case "ping", False:
            return answer(request, {})
    raise Fault(ErrorCode.NO_SUCH_METHOD, f"This server has only tools. Ask for {LIST}.")
