"""Having the stack's model find the names in a text of any length."""

import re
from collections.abc import Iterator

import tenacity

from perdure._api import Api
from perdure._models import models, names_in
from perdure_cli import output
from perdure_cli.remote import ask
from perdure_contracts import limits
from perdure_contracts.models_api import ModelState, sendable
from perdure_contracts.problems import Code, Refusal
from perdure_gate.redaction import Redacted, Redactor, Span

_OVERLAP_CHARS = 400
_BLANK = re.compile(r"\s")


def without_names(data: bytes, redactor: Redactor) -> Redacted[bytes]:
    """All of it is read, or it is refused. Bytes that are not UTF-8 stay as they are."""
    if b"\0" in data:
        detail = (
            "The input has NUL bytes, and names are found only in UTF-8. Convert it with iconv."
        )
        raise Refusal(Code.MALFORMED, detail)
    text = data.decode(errors="surrogateescape")
    cleaned, kinds = redactor.replace(text, ask(lambda api: _spans(api, text)))
    return Redacted(cleaned.encode(errors="surrogateescape"), kinds)


async def _wait_for_model(api: Api) -> None:
    """Refuses, unless the model is ready or on its way."""

    async def state() -> ModelState:
        return (await models(api)).names

    if (found := await state()).state == "loading":
        output.complain(f"Waiting for {found.model} to load.")
        found = await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda found: found.state == "loading"),
            wait=tenacity.wait_fixed(0.5),
            stop=tenacity.stop_after_delay(limits.DOWNLOAD_SECONDS),
            retry_error_callback=lambda _: found,
        )(state)
    if found.state != "ready":
        raise Refusal(Code.UNAVAILABLE, found.sentence("names"))


async def _spans(api: Api, text: str) -> list[Span]:
    """Where two pieces overlap, a name may be given twice."""
    await _wait_for_model(api)
    return [
        Span(start + name.start, start + name.end, name.kind)
        for start, end in pieces(text)
        for name in await names_in(api, sendable(text[start:end]))
    ]


def pieces(text: str) -> Iterator[tuple[int, int]]:
    """Cut at blanks, where there are any, and overlapping so that each name is whole in one."""

    def cut(near: int) -> int:
        blank = _BLANK.search(text, near, near + _OVERLAP_CHARS // 4)
        return blank.start() if blank else near

    start = 0
    while (end := cut(start + limits.NAMES_PIECE_CHARS)) < len(text):
        yield start, end
        start = cut(end - _OVERLAP_CHARS)
    yield start, len(text)
