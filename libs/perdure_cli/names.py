"""Having the stack's model find the names in a text of any length."""

import re
from collections.abc import Iterator

import tenacity

from perdure._api import Api
from perdure._models import models, names_in
from perdure_cli import output
from perdure_contracts import limits
from perdure_contracts.models_api import ModelState, Name, sendable
from perdure_contracts.problems import Code, Refusal

_OVERLAP_CHARS = 400
_BLANK = re.compile(r"\s")


async def wait_for_model(api: Api) -> None:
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


async def find_names(api: Api, text: str) -> list[Name]:
    """Where two pieces overlap, a name may be given twice."""
    return [
        Name(start + name.start, start + name.end, name.kind)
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
