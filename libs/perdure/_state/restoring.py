"""Reading a snapshot.

Mutable objects are made empty first, so that cycles can lead to them. Then the immutable ones are
built, and the mutable ones filled. Whatever hashes other objects comes last, innermost first,
because a hash may read any attribute of its object.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any, TypeVar

from perdure._state.anchors import Anchor, anchored
from perdure._state.errors import Unfit, Unreadable
from perdure._state.graph import VERSION, Node
from perdure._state.kinds import BY_NAME
from perdure._state.kinds.containers import pairs
from perdure._state.layouts import Layout, check_unowned, layout_of, title
from perdure._state.upgrades import Outline, outline, upgrade

T = TypeVar("T")

_PENDING = object()


def restore(cls: type[T], text: str) -> T:
    """A new instance of `cls` with the state that `capture` wrote. `__init__` is not run."""
    try:
        instance = _read(cls, json.loads(text))
    except MemoryError:
        raise
    except Unreadable as error:
        fault = str(error)
    except Unfit as error:
        fault = f"it holds {error}"
    except Exception as error:
        # Damage can show as any error, and so can a key's `__hash__` or a module's import.
        raise Unreadable(
            f"The snapshot of {cls.__name__} cannot be read: it is damaged, or does not fit the "
            f"code ({type(error).__name__}: {error})."
        ) from error
    else:
        return instance
    raise Unreadable(f"The snapshot of {cls.__name__} cannot be read: {fault}.")


def _read(cls: type[T], document: Any) -> T:
    if document["version"] != VERSION:
        raise Unreadable(f"its format is {document['version']!r}, and this perdure reads {VERSION}")
    given = anchored([Anchor(*each) for each in document["anchors"]]) | {1: cls}
    instance = _Builder(document["nodes"], given).build(dict(document["outlines"]))
    if type(instance) is not cls:
        raise Unreadable("it does not hold an agent")
    return instance


class _Builder:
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
        waits = bool(late)
        for number in mutable:
            if self._hashes(number):
                late.append(number)
                continue
            self._fill(number)
            if waits and self._pending_parts(number):
                late.append(number)
        for number in instances:
            if self._objects[number] is not _PENDING:
                self._set_attributes(number)
                if waits and any(self._is_pending(_links(self._nodes[number][2]))):
                    late.append(number)
        changed = self._changed(outlines)
        self._upgrade([n for n in instances if self._objects[n] is not _PENDING], changed)
        self._finish(late, changed)
        return self._objects[0]

    def _allocate(self) -> tuple[list[int], list[int], list[int]]:
        mutable, immutable, instances = [], [], []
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
            self._make_with_parts(its_class)
        cls = self._objects[its_class]
        if not (layout := self._layouts.get(cls)):
            layout = self._layouts[cls] = layout_of(cls)
            check_unowned(cls)
        if layout.kind.name != name or layout.is_bare:
            raise Unreadable(f"{title(cls)} is no longer the kind of class that it was ({name})")
        return layout

    def _make_with_parts(self, number: int) -> None:
        for each in _innermost_first([number], self._pending_parts):
            if self._pending_parts(each):
                raise Unreadable("it is damaged: an immutable object holds itself")
            self._make(each)

    def _make(self, number: int) -> None:
        node = self._nodes[number]
        kind = BY_NAME[node[0]]
        assert kind.make
        cls = self._layout(number).cls if len(node) == 3 else kind.base
        self._objects[number] = kind.make(cls, self._resolve(node[1]))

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
            for each in [*self._links(number), number]:
                if self._objects[each] is _PENDING:
                    self._make_with_parts(each)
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
        links = _links(node.values() if type(node) is dict else node[1])
        return [link for link in links if self._objects[link] is _PENDING]

    def _is_pending(self, numbers: list[int]) -> Iterator[bool]:
        return (self._objects[number] is _PENDING for number in numbers)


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
