"""Making an event fit to be stored: redacted whole, and only then cut to size."""

import functools
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from perdure_contracts import limits
from perdure_contracts.payloads import Blob, storable
from perdure_contracts.people import is_person_name
from perdure_contracts.record import Event
from perdure_gate.redaction import PLACEHOLDER, Redactor
from perdure_gate.redaction.cuts import was_cut, widened

Body = dict[str, Any]

_ARGS = "/call/args"
VALUES = (_ARGS, "/details")
"""The fields that hold any JSON. All others are ours, or are text."""
RESULT = "/call/result/text"

_OUR_WORDS = {
    *("/kind", "/source", "/outcome", "/severity", "/call/source", "/call/tool/kind"),
    *("/verdict/action", "/verdict/contained", "/ruling/how", "/terms/on_timeout"),
}
_OUR_WORDS_IN_ASKS = ("/decider", "/on_timeout")
_PEOPLE = ("/by", "/ruling/by")
_SHORT_CHARS = 200
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def redacted(event: Event, redactor: Redactor) -> Event:
    """Its `redaction` says what was changed. Doing this twice only widens the cuts."""
    return Event.model_validate(redacted_body(event.body(), redactor))


def redacted_body(body: Body, redactor: Redactor) -> Body:
    """For what `Event.body` gives, which is left as it is."""
    cleaning = _Cleaning(redactor, body)
    cleaned: Body = cleaning.fields(body, "")
    for pointer, kinds in cleaning.changed.items():
        note_change(cleaned, pointer, kinds)
    for pointer, text in cleaning.cut.items():
        digest = Blob.of(text.encode(errors="surrogatepass"))
        # A source's own digest is of the whole.
        cuts = cleaned.setdefault("redaction", {}).setdefault("cut", {})
        cuts.setdefault(pointer, digest.model_dump())
    return cleaned


def note_change(body: Body, pointer: str, kinds: tuple[str, ...]) -> None:
    """A pointer too long, or one too many, gives way to that of the value that it lies in."""
    changed = body.setdefault("redaction", {}).setdefault("changed", {})
    has_room = pointer in changed or len(changed) < limits.RECORD_POINTERS
    if not has_room or len(pointer) > limits.RECORD_NAME_CHARS:
        pointer = next(filter(pointer.startswith, VALUES), pointer)
    changed[pointer] = sorted({*changed.get(pointer, ()), *kinds})


def kinds_in(text: str) -> tuple[str, ...]:
    """Those that its placeholders stand for. A tool can make up any number of them."""
    if "[REDACTED:" not in text:
        return ()
    kinds = {match[1] for match in PLACEHOLDER.finditer(text)}
    return tuple(sorted(kinds)[: limits.RECORD_KINDS])


def child(pointer: str, name: object) -> str:
    """For `note_change`. It grows no further once it is too long to be kept."""
    return f"{pointer}/{_escaped(str(name))}"[: limits.RECORD_NAME_CHARS + 1]


def names_in(pointer: str) -> list[str]:
    """Of a JSON pointer (RFC 6901). The first is empty."""
    return [name.replace("~1", "/").replace("~0", "~") for name in pointer.split("/")]


def _escaped(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")


class _Cleaning:
    def __init__(self, redactor: Redactor, body: Body) -> None:
        self.changed: dict[str, tuple[str, ...]] = {}
        self.cut: dict[str, str] = {}
        """Each field's whole text, as it was redacted."""
        self._redactor = redactor
        self._harmless = _harmless_to(redactor)
        self._body = body
        self._people = _PEOPLE + ("/name",) * (body.get("kind") == "person")

    def fields(self, value: Any, pointer: str) -> Any:
        kind, harmless = type(value), self._harmless
        if kind is str:
            return self._text(value, pointer)
        if pointer in VALUES:
            return self._value(value, pointer)
        if pointer == "/redaction":
            return self._earlier(value)
        if kind is dict:
            cleaned = value.copy()
            for name, item in value.items():
                if not (item in harmless if type(item) is str else type(item) is int):
                    cleaned[name] = self.fields(item, f"{pointer}/{name}")
            return cleaned
        if kind is list:
            return [self.fields(item, f"{pointer}/{n}") for n, item in enumerate(value)]
        return value

    def _text(self, given: str, pointer: str) -> str:
        is_short = len(given) <= _SHORT_CHARS
        text, kinds = self._redactor.text(given)
        if is_short and not (kinds or was_cut(text)):
            if len(self._harmless) >= limits.RECORD_CACHED_TEXTS:
                self._harmless.clear()
            self._harmless.add(text)
            return text
        # People sign in by their addresses, and the record must say who decided.
        is_a_person = pointer in self._people and kinds == ("email",) and is_person_name(given)
        if is_a_person or _is_ours(pointer):
            return given
        if kinds:
            self.changed[pointer] = kinds
        if was_cut(text):
            self.cut[pointer], text = text, widened(text)
        most = limits.RECORD_VALUE_CHARS if pointer == RESULT else limits.RECORD_FIELD_CHARS
        return text if is_short else self._shortened(text, pointer, most)

    def _value(self, value: Body, pointer: str) -> Body:
        try:
            text, kinds = self._redactor.json(_to_json(value))
            if not (kinds or was_cut(text) or len(text) > limits.RECORD_VALUE_CHARS):
                return value
            cleaned = json.loads(text) if kinds else value
            found = _changes(value, cleaned, pointer) if kinds else ()
            changes = [*islice(found, limits.RECORD_POINTERS + 1)]
        except (RecursionError, ValueError):
            cleaned, kinds = self._redactor.placeholder("too_large", ""), ("too_large",)
            text, changes = cleaned, [(pointer, kinds)]
        is_few = len(dict(changes)) == len(changes) <= limits.RECORD_POINTERS
        self.changed.update(changes if is_few else [(pointer, kinds)])
        if not isinstance(cleaned, dict):
            return {"$value": cleaned}
        if was_cut(text) and (pointer != _ARGS or _may_have_cut_args(self._body)):
            cleaned = self._widened(cleaned, pointer)
            text = _to_json(cleaned)
        return cleaned if len(text) <= limits.RECORD_VALUE_CHARS else self._fitted(cleaned, pointer)

    def _widened(self, value: Body, pointer: str) -> Body:
        """An agent may pass an error on, and a guard does not know the stored secrets."""
        texts = _as_texts(value)
        cut = {child(pointer, name): text for name, text in texts.items() if was_cut(text)}
        is_named = "$value" not in value and sum(map(len, cut)) <= limits.RECORD_NAME_CHARS
        self.cut |= cut if is_named else {pointer: _to_json(value)}
        return {name: _all_widened(item, limits.RECORD_DEPTH) for name, item in value.items()}

    def _fitted(self, value: Body, pointer: str) -> Body:
        """The path beside a large file's content stays as it is, for rules to be tried on."""
        texts = _as_texts(value)
        most, fitted = limits.RECORD_FIELD_CHARS, dict(value)
        long = [name for name, text in texts.items() if len(text) > most]
        if len(long) * most <= limits.RECORD_VALUE_CHARS:
            fitted |= {name: _cut(texts[name], most) for name in long}
            if len(_to_json(fitted)) <= limits.RECORD_VALUE_CHARS:
                self.cut |= {f"{pointer}/{_escaped(name)}": texts[name] for name in long}
                return fitted
        return {"$value": self._shortened(_to_json(value), pointer, most)}

    def _shortened(self, text: str, pointer: str, most: int) -> str:
        if len(text) <= most:
            return text
        self.cut[pointer] = text
        return _cut(text, most)

    def _earlier(self, redaction: Body) -> Body:
        """A source's own pointers hold the names of arguments, which are users' text too."""

        def clean(pointer: str) -> str:
            names = names_in(pointer)
            return "/".join(_escaped(self._redactor.text(name).value) for name in names)

        earlier = dict(redaction)
        for field in ("changed", "cut"):
            if field in earlier:
                earlier[field] = {clean(pointer): said for pointer, said in earlier[field].items()}
        return earlier


def _may_have_cut_args(body: Body) -> bool:
    """A caller that makes up the mark of a cut must not have its command dropped with it."""
    if body.get("source") == "agent":
        return bool(body["call"]["tool"].get("kind") != "shell")
    return any(pointer.startswith(_ARGS) for pointer in body.get("redaction", {}).get("cut", ()))


def _is_ours(pointer: str) -> bool:
    return pointer in _OUR_WORDS or pointer.endswith(_OUR_WORDS_IN_ASKS)


@functools.lru_cache(2)
def _harmless_to(_: Redactor) -> set[str]:
    """The same few names of sessions, clients and tools are in event after event."""
    return set()


def _as_texts(value: Body) -> dict[str, str]:
    return {name: item if isinstance(item, str) else _to_json(item) for name, item in value.items()}


def _all_widened(value: Any, depth: int) -> Any:
    """What lies deeper than the record keeps structure is taken as its text."""
    if not isinstance(value, dict | list):
        return widened(value) if isinstance(value, str) else value
    if not depth:
        return widened(text) if was_cut(text := _to_json(value)) else value
    if isinstance(value, list):
        return [_all_widened(item, depth - 1) for item in value]
    return {name: _all_widened(item, depth - 1) for name, item in value.items()}


def _cut(text: str, most: int) -> str:
    return storable(text, most - _SHORT_CHARS)


def _changes(before: Any, after: Any, pointer: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    if before == after or before != before:  # NaN does not equal itself.
        return
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        for name, item in after.items():
            yield from _changes(before[name], item, child(pointer, name))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for place, pair in enumerate(zip(before, after, strict=True)):
            yield from _changes(*pair, f"{pointer}/{place}")
    else:
        yield pointer, kinds_in(_to_json(after))
