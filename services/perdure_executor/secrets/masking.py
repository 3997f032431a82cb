"""Puts handles back in the place of secrets' values, before anything is logged or passed on.

This catches echoes and slips. Code that may see a value can always disguise it.
"""

import json
import re

from perdure_contracts import limits
from perdure_contracts.entries import Remark, Report
from perdure_contracts.files import Change
from perdure_contracts.payloads import Failure, Result, exceeds, storable
from perdure_contracts.secrets import handle_of
from perdure_gate.redaction.spellings import spellings
from perdure_replay.attempts import BAD_VALUE

_JSON_STRING = re.compile(r'"(?>[^"\\]++|\\.)*+"')
_FREE_TEXT = ("text", "resource", "reason")
_GREW = "With handles in the place of secrets, this value is too large to keep."


class Mask:
    def __init__(self) -> None:
        self._stand_ins: dict[bytes, bytes] = {}

    def __bool__(self) -> bool:
        return bool(self._stand_ins)

    def hide(self, name: str, value: str) -> None:
        handle = handle_of(name)
        self.swap(handle, handle)  # A short value may occur inside its own handle.
        for spelling in spellings(value):
            self.swap(spelling, handle)

    def swap(self, text: str, stand_in: str) -> None:
        self._stand_ins[text.encode()] = stand_in.encode()

    def data(self, data: bytes) -> bytes:
        present = sorted((each for each in self._stand_ins if each in data), key=len, reverse=True)
        if not present:
            return data
        return re.sub(b"|".join(map(re.escape, present)), lambda m: self._stand_ins[m[0]], data)

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def result(self, result: Result) -> Result:
        if not self:
            return result
        if result.error:
            error = Failure.of(*map(self.text, dict(result.error).values()))
            return Result(outcome=result.outcome, error=error)
        assert isinstance(result.result, str)
        if exceeds(text := self.json(result.result), limits.VALUE_BYTES):
            return Result.failed("error", BAD_VALUE, _GREW)
        return Result.ok(text)

    def note(self, note: Remark) -> Remark:
        if not self:
            return note
        if isinstance(note, Report):
            text = self.json(note.value)
            return Report(value=json.dumps(_GREW) if exceeds(text, limits.INLINE_BYTES) else text)
        texts = {name: getattr(note, name) for name in _FREE_TEXT if hasattr(note, name)}
        return note.model_copy(
            update={k: storable(self.text(text), limits.NOTE_CHARS) for k, text in texts.items()}
        )

    def change(self, change: Change) -> Change:
        masked = {"path": self.text(change.path), "content": self.data(change.content)}
        return change.model_copy(update=masked)

    def json(self, text: str) -> str:
        """String by string, so that it stays JSON whatever a value looks like."""
        return _JSON_STRING.sub(self._json_string, text) if self else text

    def _json_string(self, literal: re.Match[str]) -> str:
        text = json.loads(literal[0])
        masked = self.text(text)
        return literal[0] if masked == text else json.dumps(masked, ensure_ascii=False)
