"""A client's settings, in JSON, TOML or YAML, edited so that the user's own lines survive."""

import codecs
import io
import json
from pathlib import Path
from typing import Any

import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from perdure_contracts import limits, saved
from perdure_contracts.problems import Code, Refusal
from perdure_guard.install import growth
from perdure_guard.install.jsonc import JsonText, Location

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


class _Tree:
    """Dicts and lists. Those of the libraries remember their layout."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def set(self, location: Location, value: Any) -> None:
        parent = self._parent(location)
        if isinstance(parent, list) and location[-1] == len(parent):
            parent.append(value)
        elif isinstance(parent, dict) and isinstance(old := parent.get(location[-1]), list):
            _change_front(old, value)
        else:
            parent[location[-1]] = value

    def delete(self, location: Location) -> None:
        del self._parent(location)[location[-1]]

    def _parent(self, location: Location) -> Any:
        parent = self.data
        for key in location[:-1]:
            parent = parent[key]
        return parent


def _change_front(items: list[Any], wanted: list[Any]) -> None:
    """In place, since comments belong to the list and its items."""
    while items and items != wanted[-len(items) :]:
        del items[0]
    for index, item in enumerate(wanted[: len(wanted) - len(items)]):
        items.insert(index, item)


class _Toml(_Tree):
    def __init__(self, text: str) -> None:
        super().__init__(tomlkit.parse(text))

    @property
    def text(self) -> str:
        return tomlkit.dumps(self.data)


class _Yaml(_Tree):
    def __init__(self, text: str) -> None:
        growth.check_yaml(text)
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1 << 20
        data, indent, offset = load_yaml_guess_indent(text, yaml=self._yaml)
        if offset is not None:
            self._yaml.indent(mapping=offset or 2, sequence=indent, offset=offset)
        # The library keeps no comment of a file that has nothing else.
        self._head = f"{text.strip()}\n".lstrip() if data is None else ""
        super().__init__({} if data is None else data)

    @property
    def text(self) -> str:
        written = io.StringIO()
        self._yaml.dump(self.data, written)
        return self._head + written.getvalue()


_FORMATS: dict[str, type[JsonText | _Toml | _Yaml]] = {".toml": _Toml, ".yaml": _Yaml}


_UNREADABLE = (ValueError, YAMLError, RecursionError, tomlkit.exceptions.TOMLKitError)


def _plain(value: Any) -> Any:
    """A copy in which no two places share a value, as they do through an alias in YAML."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else json.dumps(value, default=str)


def _cause(error: Exception, text: str) -> str:
    """YAML's own message quotes the line, which may hold a key."""
    if not (mark := getattr(error, "problem_mark", None)):
        return str(error)
    is_tab = "'\\t'" in str(getattr(error, "problem", ""))
    cause = f"line {mark.line + 1} is not YAML"
    if not is_tab and "\xa0" in text:  # As from a web page. YAML notices it only lines later.
        line = text.count("\n", 0, text.index("\xa0")) + 1
        return f"{cause}, and line {line} has U+00A0, which only looks like a space"
    return f"{cause}, which allows no tab there" if is_tab else cause


def content_of(path: Path) -> bytes | None:
    try:
        return saved.read_file(path, limits.SETTINGS_BYTES)
    except FileNotFoundError:
        return None


def decode(content: bytes) -> tuple[bytes, str]:
    """The byte-order mark, and the text."""
    mark = next(mark for mark in _MARKS if content.startswith(mark))
    return mark, content[len(mark) :].decode(_MARKS[mark], "surrogateescape")


class Document:
    def __init__(self, path: Path, content: bytes | None, *, is_draft: bool = False) -> None:
        self.is_draft = is_draft
        """Whether it will only be shown, so that an edit must store nothing elsewhere."""
        self._path, self._content, self._is_changed = path, content, False
        text = ""
        try:
            self._mark, text = decode(content or b"")
            growth.check_size(text)
            self._line_end = "\r\n" if "\r\n" in text else "\n"
            self._source = _FORMATS.get(path.suffix, JsonText)(text.replace("\r\n", "\n"))
            self._meant = _Tree(_plain(self._source.data))
        except RecursionError:
            raise self._fault("it is nested too deep") from None
        except _UNREADABLE as error:
            raise self._fault(_cause(error, text)) from None
        self.table(())

    @property
    def content(self) -> bytes | None:
        if not self._is_changed:
            return self._content
        if not self._says_what_is_meant(text := self._source.text):
            raise Refusal(
                Code.INVALID,
                f"{self._path} cannot be edited without changing other settings in it. If its "
                "entries share a part, as through a YAML alias, write each out in full.",
            )
        text = text.replace("\n", self._line_end)
        return self._mark + text.encode(_MARKS[self._mark], "surrogateescape")

    def get(self, location: Location) -> Any:
        value = self._source.data
        for depth, key in enumerate(location):
            if value is None:
                break
            if isinstance(key, int):
                value = value[key] if key < len(value) else None
            else:
                value = self._expect(dict, value, location[:depth]).get(key)
        return value

    def table(self, location: Location) -> dict[str, Any]:
        """Empty, if it is absent."""
        return dict(self._expect(dict, self.get(location), location))

    def items(self, location: Location) -> list[Any]:
        return list(self._expect(list, self.get(location), location))

    def set(self, location: Location, value: Any) -> None:
        """Makes what lies above it too."""
        if self.get(location) == value:
            return
        while len(location) > 1 and self.get(location[:-1]) is None:
            key, location = location[-1], location[:-1]
            value = [value] if isinstance(key, int) else {key: value}
        self._meant.set(location, _plain(value))
        self._source.set(location, value)
        self._is_changed = True

    def delete(self, location: Location) -> None:
        """And what lies above it, as far as that is left empty."""
        if self.get(location) is None:
            return
        while len(location) > 1 and len(self.get(location[:-1])) == 1:
            location = location[:-1]
        self._meant.delete(location)
        self._source.delete(location)
        self._is_changed = True

    def _says_what_is_meant(self, text: str) -> bool:
        try:
            return bool(_plain(type(self._source)(text).data) == self._meant.data)
        except _UNREADABLE:
            return False

    def _expect(self, kind: type, value: Any, location: Location) -> Any:
        if value is None or isinstance(value, kind):
            return kind() if value is None else value
        what = "a list" if kind is list else "a table of settings"
        raise self._fault(f"{'.'.join(map(str, location)) or 'it'} is not {what}")

    def _fault(self, why: str) -> Refusal:
        detail = f"{self._path} cannot be read: {why}. Correct it, and run the command again."
        return Refusal(Code.INVALID, detail)
