"""Bounds on a client's settings, checked before a library builds anything from them.

Each check raises a `ValueError` that says what is wrong.
"""

import json

from ruamel.yaml import YAML, events

from perdure_contracts import limits


def check_size(text: str) -> None:
    """The parsers that keep comments are a hundred times as slow as the one for plain JSON."""
    if len(text) > limits.COMMENTED_SETTINGS_CHARS:
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            most = f"{limits.COMMENTED_SETTINGS_CHARS:,} characters"
            fault = f"only plain JSON may take over {most}, and line {error.lineno} is not that"
            raise ValueError(fault) from None


def check_yaml(text: str) -> None:
    """An alias counts as all that it stands for, since whoever walks the data meets all of it."""
    total = 0
    sizes: dict[str | None, int] = {}
    begun: list[tuple[str | None, int]] = []
    for event in YAML().parse(text):
        if isinstance(event, events.AliasEvent):
            total += sizes.get(event.anchor, 0)
        elif isinstance(event, events.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // limits.YAML_NODE_CHARS
            total += sizes[event.anchor]
        elif isinstance(event, events.CollectionStartEvent):
            sizes[event.anchor] = limits.YAML_NODES  # Until it ends, an alias of it has no end.
            begun.append((event.anchor, total))
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = begun.pop()
            sizes[anchor] = total - before
        if len(begun) > limits.YAML_DEPTH:
            raise ValueError(f"it is nested more than {limits.YAML_DEPTH} deep")
        if total > limits.YAML_NODES:
            raise ValueError(f"it has over {limits.YAML_NODES:,} values, with aliases written out")
