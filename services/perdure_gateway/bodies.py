"""Reading a request's body within a bound, and answering with users' bytes."""

from typing import Any, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from perdure_contracts import limits
from perdure_contracts.crowding import TOO_MANY, is_crowded
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.problems import invalid

Body = TypeVar("Body", bound=BaseModel)

JSON = "application/json"


async def read_body(request: Request, limit: int) -> bytes:
    """The body. It is refused as soon as it is known to pass `limit`, and read no further."""
    _check_size(int(request.headers.get("Content-Length", 0)), limit)
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        _check_size(size, limit)
        chunks.append(chunk)
    return b"".join(chunks)


async def read_json(
    request: Request, model: type[Body], limit: int = limits.INLINE_BYTES, *, required: bool = True
) -> Body:
    body = uncrowded(await read_body(request, limit))
    try:
        return model.model_validate_json(body if body or required else b"{}")
    except ValidationError as error:
        raise invalid(error) from None


async def read_arguments(request: Request) -> str:
    """The text of the one JSON object in the body, as it was sent."""
    body = await read_body(request, limits.VALUE_BYTES)
    text = json_text(body if body.strip() else b"{}", "The arguments are")
    if not text.startswith("{"):
        detail = 'The arguments must be one JSON object, such as {"parameter": "value"}.'
        raise Refusal(Code.INVALID, detail)
    return text


def json_text(body: bytes, subject: str = "The value is") -> str:
    text = utf8(uncrowded(body), subject).strip(" \t\r\n")
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError as error:
        fix = "Check its brackets, put text in double quotes, and take out any comments."
        raise Refusal(Code.MALFORMED, f"{subject} not JSON: {error}. {fix}") from None
    return text


def uncrowded(json: bytes) -> bytes:
    if is_crowded(json):
        raise Refusal(Code.TOO_LARGE, f"The body holds {TOO_MANY}. Send fewer.")
    return json


def utf8(body: bytes, subject: str = "The value is") -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        detail = f"{subject} not UTF-8, from byte {error.start}. Send UTF-8."
        raise Refusal(Code.MALFORMED, detail) from None


def documented_body(media_type: str, schema: dict[str, Any], *, required: bool) -> dict[str, Any]:
    """The OpenAPI for a body that a route reads itself. FastAPI would read it with no bound."""
    return {"requestBody": {"required": required, "content": {media_type: {"schema": schema}}}}


def documented_json(model: type[BaseModel], *, required: bool = True) -> dict[str, Any]:
    """For `read_json`. FastAPI does not collect the models that it names, so they stand inline."""
    schema = model.model_json_schema()
    for name, inner in schema.pop("$defs", {}).items():
        for field in schema["properties"].values():
            if (reference := {"$ref": f"#/$defs/{name}"}) in (either := field.get("anyOf", [])):
                either[either.index(reference)] = inner
    return documented_body(JSON, schema, required=required)


class Download(Response):
    """Bytes that a user or an agent wrote. A browser saves them, and never shows or runs them."""

    media_type = "application/octet-stream"

    def __init__(self, content: bytes, status_code: int = 200) -> None:
        headers = {
            "Content-Disposition": "attachment",
            "Content-Security-Policy": "default-src 'none'; sandbox",
        }
        super().__init__(content, status_code, headers)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        detail = f"The body takes more than this route's limit of {limit:,} bytes. Send less."
        raise Refusal(Code.TOO_LARGE, detail)
