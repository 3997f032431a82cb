"""Turning a table of nodes back into objects.

Mutable objects are made empty first, so that cycles can lead to them. Then the immutable ones are
built, and the mutable ones filled. Whatever hashes other objects comes last, innermost first,
because a hash may read any attribute of its object.
"""

from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from perdure._state.errors import Unreadable
from perdure._state.graph import Node
from perdure._state.kinds import BY_NAME
from perdure._state.kinds.containers import pairs
from perdure._state.layouts import Layout, check_unowned, layout_of, title
from perdure._state.upgrades import Outline, outline, upgrade

_PENDING = object()
"""Stands for an immutable object that is not built yet. What holds one is filled again later."""


class Builder:
    def __init__(self, nodes: list[Node], given: dict[int, Any]) -> None:
        self._nodes = nodes
        self._objects: list[Any] = [_PENDING] * len(nodes)
        self._layouts: dict[type, Layout] = {}
        for number, value in given.items():
            self._objects[number] = value

    def build(self, outlines: dict[int, Outline]) -> Any:
        mutable, immutable, instances = self._allocate()
        late = []
        for number in _innermost_first(immutable, self._pending_parts):
            if self._hashes(number) or self._pending_parts(number):
                late.append(number)
            else:
                self._make(number)
        has_gaps = bool(late)
        for number in mutable:
            if self._hashes(number):
                late.append(number)
            else:
                self._fill(number)
        built = [number for number in instances if self._objects[number] is not _PENDING]
        for number in built:
            self._set_attributes(number)
        if has_gaps:
            late += [n for n in mutable + built if self._pending(self._links(n))]
        changed = self._changed(outlines)
        self._upgrade(built, changed)
        self._finish(late, changed)
        return self._objects[0]

    def _allocate(self) -> tuple[list[int], list[int], list[int]]:
        mutable: list[int] = []
        immutable: list[int] = []
        instances = []
        objects = self._objects
        for number, node in enumerate(self._nodes):
            if objects[number] is not _PENDING:
                continue
            if type(node) is dict:
                if list in map(type, node.values()):
                    objects[number] = {}
                    mutable.append(number)
                else:
                    objects[number] = node
                continue
            kind = BY_NAME[node[0]]
            (mutable if kind.fill else immutable).append(number)
            if len(node) == 3:
                instances.append(number)
            elif kind.fill:
                objects[number] = kind.base()
        for number in instances:
            layout = self._layout(number)
            if layout.kind.fill:
                objects[number] = layout.new()
                if layout.kind.base is SimpleNamespace:
                    self._adopt_dict(number)
        return mutable, [n for n in immutable if objects[n] is _PENDING], instances

    def _adopt_dict(self, number: int) -> None:
        """A namespace's dictionary cannot be replaced, so the node's takes its place."""
        (its_dict,) = self._nodes[number][2][1]
        own = object.__getattribute__(self._objects[number], "__dict__")
        dict.update(own, self._objects[its_dict])
        self._objects[its_dict] = own

    def _layout(self, number: int) -> Layout:
        name, _, ((its_class,), *_) = self._nodes[number]
        if self._objects[its_class] is _PENDING:
            self._make_with_parts([its_class])
        cls = self._objects[its_class]
        if not issubclass(type(cls), type):
            raise Unreadable("it is damaged: an object has no class")
        if not (layout := self._layouts.get(cls)):
            layout = self._layouts[cls] = layout_of(cls)
            check_unowned(cls)
        if layout.kind.name != name or layout.is_bare:
            raise Unreadable(f"{title(cls)} is no longer the kind of class that it was ({name})")
        return layout

    def _make_with_parts(self, numbers: list[int]) -> None:
        for each in _innermost_first(numbers, self._pending_parts):
            if self._pending_parts(each):
                raise Unreadable("it is damaged: an immutable object holds itself")
            self._make(each)

    def _make(self, number: int) -> None:
        node = self._nodes[number]
        kind = BY_NAME[node[0]]
        assert kind.make
        cls = self._layout(number).cls if len(node) == 3 else kind.base
        self._objects[number] = kind.make(cls, node[1] if kind.literal else self._resolve(node[1]))

    def _fill(self, number: int) -> None:
        node, value = self._nodes[number], self._objects[number]
        if type(node) is dict:
            value.update(zip(node, self._resolve(node.values()), strict=True))
        elif node[1] and (fill := BY_NAME[node[0]].fill):
            fill(value, self._resolve(node[1]))

    def _set_attributes(self, number: int) -> None:
        value = self._objects[number]
        cls, attributes, *slots = self._resolve(self._nodes[number][2])
        layout = self._layouts[cls]
        if attributes is not None and not layout.has_dict:
            raise Unreadable(f"{title(cls)} now has __slots__, and no room for its attributes")
        if attributes is not None and layout.kind.base is not SimpleNamespace:
            object.__setattr__(value, "__dict__", attributes)
        for name, part in pairs(slots) if slots else ():
            if name in layout.slots:
                layout.slots[name].__set__(value, part)
            elif layout.has_dict:
                vars(value)[name] = part
            else:
                raise Unreadable(f"{title(cls)} no longer has the slot {name}")

    def _changed(self, outlines: dict[int, Outline]) -> dict[type, Outline]:
        then = {self._objects[number]: each for number, each in outlines.items()}
        return {c: then[c] for c, layout in self._layouts.items() if then[c] != outline(layout)}

    def _upgrade(self, numbers: list[int], changed: dict[type, Outline]) -> None:
        for value in (self._objects[number] for number in numbers if changed):
            if then := changed.get(type(value)):
                upgrade(value, self._layouts[type(value)], then)

    def _finish(self, late: list[int], changed: dict[type, Outline]) -> None:
        unfinished = set(late)
        for number in _innermost_first(late, self._links):
            if number not in unfinished:
                continue
            self._make_with_parts(self._pending([*self._links(number), number]))
            self._fill(number)
            if type(node := self._nodes[number]) is list and len(node) == 3:
                self._set_attributes(number)
                self._upgrade([number], changed)
        for number in filter(self._hashes, late):
            self._check_keys(number)

    def _check_keys(self, number: int) -> None:
        name, parts, *_ = self._nodes[number]
        base: Any = BY_NAME[name].base
        keys, value = self._resolve(parts[BY_NAME[name].keys]), self._objects[number]
        if base.__len__(value) != len(keys) or not all(base.__contains__(value, k) for k in keys):
            raise Unreadable(f"the keys of a {name} no longer hash or compare as they did")

    def _resolve(self, values: Iterable[Any]) -> list[Any]:
        objects = self._objects
        return [objects[value[0]] if type(value) is list else value for value in values]

    def _hashes(self, number: int) -> bool:
        node = self._nodes[number]
        if type(node) is dict or not (keys := BY_NAME[node[0]].keys):
            return False
        return list in map(type, node[1][keys])

    def _links(self, number: int) -> list[int]:
        node = self._nodes[number]
        if type(node) is list:
            return [link for values in node[1:] for link in _links(values)]
        return _links(node.values()) if node else []

    def _pending_parts(self, number: int) -> list[int]:
        node = self._nodes[number]
        return self._pending(_links(node[1]))

    def _pending(self, numbers: list[int]) -> list[int]:
        return [number for number in numbers if self._objects[number] is _PENDING]


def _links(values: Iterable[Any]) -> list[int]:
    return [value[0] for value in values if type(value) is list]


def _innermost_first(roots: list[int], links: Callable[[int], list[int]]) -> Iterator[int]:
    """Each number after those that it links to, as far as cycles allow."""
    seen = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        number, is_done = stack.pop()
        if is_done:
            yield number
        elif number not in seen:
            seen.add(number)
            stack.append((number, True))
            stack.extend([(link, False) for link in links(number)])
