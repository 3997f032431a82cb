"""Edits JSON in place, so that all else stays as it was written, comments included.

It reads what clients accept: comments, trailing commas, and JSON5's bare keys and single quotes.
"""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Location = Sequence[str | int]

_GAP = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*[^\n]*?\*/)*(?://[^\n]*)?(?=\n)")
_BARE_KEY = re.compile(r"[\w$]+")
_SINGLE_QUOTED = re.compile(r"'(?:[^'\\\n]|\\.)*'")
_STRICT = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    value: Any
    start: int
    value_start: int
    end: int
    comma: int | None


class JsonText:
    """Raises a `ValueError` that names the line, for text that it cannot read."""

    def __init__(self, text: str) -> None:
        self.text = text
        if self._skip(0) == len(text):
            self.text = f"{text.strip()}\n{{}}\n".lstrip()
        _, end = self._value(self._skip(0))
        if self._skip(end) < len(self.text):
            raise self._fault(self._skip(end))

    @property
    def data(self) -> Any:
        return self._value(self._skip(0))[0]

    def set(self, location: Location, value: Any) -> None:
        """The parent must exist. An index past the end appends."""
        opening = self._find(location[:-1])
        members, closing = self._members(opening)
        if old := self._named(members, location[-1]):
            self._splice(old.value_start, old.end, json.dumps(value, ensure_ascii=False))
            return
        key = f"{json.dumps(location[-1])}: " if self.text[opening] == "{" else ""
        outer = self._indent(opening)
        inner = self._indent(members[-1].start) if members else outer + self._step()
        lines = json.dumps(value, indent=self._step(), ensure_ascii=False)
        entry = "\n" + inner + key + lines.replace("\n", "\n" + inner)
        if not members:
            end = opening + 1 + len(self.text[opening + 1 : closing].rstrip())
            self._splice(end, closing, f"{entry}\n{outer}")
            return
        last = members[-1]
        after = last.end if last.comma is None else last.comma + 1
        if "\n" not in self.text[opening:closing]:
            entry = " " + key + json.dumps(value, ensure_ascii=False)
        elif comment := _REST_OF_LINE.match(self.text, after):
            after = comment.end()
        self._splice(after, after, entry if last.comma is None else f"{entry},")
        if last.comma is None:
            self._splice(last.end, last.end, ",")

    def delete(self, location: Location) -> None:
        opening = self._find(location[:-1])
        members, _ = self._members(opening)
        gone = self._named(members, location[-1])
        assert gone
        if gone.comma is not None:
            self._splice(gone.comma, gone.comma + 1, "")
        start = len(self.text[: gone.start].rstrip(" \t"))
        if self.text[start - 1] == "\n" and re.match(r"[ \t]*\n", self.text[gone.end :]):
            start -= 1
        self._splice(start, gone.end, "")
        if gone.comma is None and len(members) > 1 and (comma := members[-2].comma):
            self._splice(comma, comma + 1, "")
        members, closing = self._members(opening)
        if self.text[opening + 1 : closing].isspace():
            self._splice(opening + 1, closing, "")

    def _find(self, location: Location) -> int:
        at = self._skip(0)
        for key in location:
            member = self._named(self._members(at)[0], key)
            assert member
            at = member.value_start
        return at

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        """Of the object or list that opens there, and where it closes."""
        text, closer = self.text, "}" if self.text[opening] == "{" else "]"
        members: list[_Member] = []
        at = self._skip(opening + 1)
        while not text.startswith(closer, at):
            if members and members[-1].comma is None:
                raise self._fault(at)
            key, value_start = self._key(at) if closer == "}" else (len(members), at)
            value, end = self._value(value_start)
            comma = self._skip(end) if text.startswith(",", self._skip(end)) else None
            members.append(_Member(key, value, at, value_start, end, comma))
            at = self._skip(end if comma is None else comma + 1)
        return members, at

    def _key(self, at: int) -> tuple[str | int, int]:
        bare = _BARE_KEY.match(self.text, at)
        key, end = (bare[0], bare.end()) if bare else self._value(at)
        if not isinstance(key, str) or not self.text.startswith(":", self._skip(end)):
            raise self._fault(end)
        return key, self._skip(self._skip(end) + 1)

    def _value(self, at: int) -> tuple[Any, int]:
        try:
            return _STRICT.raw_decode(self.text, at)
        except ValueError:
            if quoted := _SINGLE_QUOTED.match(self.text, at):
                return self._unquote(quoted), quoted.end()
            if not self.text.startswith(("{", "["), at):
                raise self._fault(at) from None
        members, closing = self._members(at)
        values = {member.key: member.value for member in members}
        return values if self.text[at] == "{" else list(values.values()), closing + 1

    def _unquote(self, quoted: re.Match[str]) -> Any:
        try:
            return ast.literal_eval(quoted[0])
        except SyntaxError:
            raise self._fault(quoted.start()) from None

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        assert gap
        return gap.end()

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _step(self) -> str:
        indented = re.search(r'^([ \t]+)["\w]', self.text, re.MULTILINE)
        return indented[1] if indented else "  "

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def _fault(self, at: int) -> ValueError:
        line = self.text.count("\n", 0, at) + 1
        return ValueError(f"line {line} is not JSON")

    @staticmethod
    def _named(members: list[_Member], key: str | int) -> _Member | None:
        """Of two with one key, readers take the last."""
        return next((member for member in reversed(members) if member.key == key), None)
