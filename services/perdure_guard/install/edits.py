"""The kinds of change that are made to a client's settings. Each can be made twice, and undone."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from perdure_guard.install.documents import Document
from perdure_guard.install.jsonc import Location


class Edit(Protocol):
    def wire(self, document: Document) -> None: ...

    def unwire(self, document: Document) -> None: ...


@dataclass
class Entry:
    """Ours, in a list that may hold others'. It goes last, since Codex approves hooks by place."""

    location: Location
    value: Any
    mark: str = "perdure-hook"
    """Text by which an entry of ours is known, whichever release or home wrote it."""

    def wire(self, document: Document) -> None:
        if self.value not in document.items(self.location):
            self.unwire(document)
            document.set([*self.location, len(document.items(self.location))], self.value)

    def unwire(self, document: Document) -> None:
        for location in reversed(self.places(document)):
            document.delete(location)

    def places(self, document: Document) -> list[Location]:
        found: list[Location] = []
        for index, item in enumerate(document.items(self.location)):
            group = item.get("hooks") if isinstance(item, dict) else None
            if isinstance(group, list) and not all(map(self._is_ours, group)):
                ours = (at for at, hook in enumerate(group) if self._is_ours(hook))
                found += ([*self.location, index, "hooks", at] for at in ours)
            elif self._is_ours(item):
                found.append([*self.location, index])
        return found

    def _is_ours(self, item: Any) -> bool:
        if isinstance(self.value, str):
            return bool(item == self.value)
        return self.mark in json.dumps(item, default=str)


@dataclass
class Allowed(Entry):
    """Ours, in a list that shuts out all others once it exists."""

    def wire(self, document: Document) -> None:
        if document.items(self.location):
            super().wire(document)


@dataclass
class Key:
    """A key that is ours alone."""

    location: Location
    value: Any

    def wire(self, document: Document) -> None:
        document.set(self.location, self.value)

    def unwire(self, document: Document) -> None:
        document.delete(self.location)


class Default(Key):
    """A key that the file must have, and that others' entries need too."""

    def wire(self, document: Document) -> None:
        if document.get(self.location) is None:
            super().wire(document)

    def unwire(self, document: Document) -> None:
        if len(document.table(())) == 1:
            super().unwire(document)
