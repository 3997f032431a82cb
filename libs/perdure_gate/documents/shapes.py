"""Fits a tree to a model. The model, not YAML, says what a scalar is: `no` and 1.10 stay text."""

import contextlib
import json
from types import UnionType
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from perdure_contracts.names import suggest
from perdure_gate.documents.keys import fields_of, is_model, meant, misplaced, without_none
from perdure_gate.documents.report import Report
from perdure_gate.documents.syntax import Source
from perdure_gate.documents.tree import Node
from perdure_gate.quoting import quoted

Model = TypeVar("Model", bound=BaseModel)

_SHAPES: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
_HOW_TO_WRITE: dict[type, str] = {
    str: "Put it in quotes if it is meant as text.",
    list: 'Write [one, other], or begin each item\'s line with "- ".',
    dict: 'Write "key: value" lines, with no "- " before them.',
}


class Shaper(Generic[Model]):
    """What does not fit is reported and dropped, so that the rest can still be checked."""

    def __init__(
        self, model: type[Model], source: Source, report: Report, *, any_case: bool
    ) -> None:
        self._model = model
        self._source = source
        self._report = report
        self._any_case = any_case

    def fit(self, root: Node) -> Model | None:
        value: Model | None = self._fit(root, self._model)
        return value

    def _fit(self, node: Node, annotation: Any) -> Any:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin in (list, tuple):
            items = [(item, self._fit(item, arguments[0])) for item in self._expect(node, list)]
            return [value for item, value in items if not item.dropped]
        if origin is dict:
            children = self._expect(node, dict)
            values = {key: self._fit(child, arguments[1]) for key, child in children.items()}
            return {key: value for key, value in values.items() if not children[key].dropped}
        if origin is UnionType and arguments[0] is str and is_model(arguments[1]):
            return self._fit(node, arguments[isinstance(node.value, dict)])
        if is_model(annotation):
            return self._section(node, annotation)
        if origin is Literal:
            return self._choice(node, {str(choice): choice for choice in arguments})
        return self._expect(node, str) if annotation is str else _plain(node, annotation is Any)

    def _section(self, node: Node, model: type[BaseModel]) -> BaseModel | None:
        fields, values = fields_of(model), {}
        for key, child in self._expect(node, dict).items():
            if key not in fields:
                advice = meant(child.location, model, self._model)
                self._drop(child, f"There is no such key here. {advice}")
                continue
            annotation = without_none(fields[key].annotation)
            if child.is_null and annotation is not fields[key].annotation:
                # To leave such a key out has a meaning of its own, which may be the wider one.
                empty = ' Write "{}" for one that is empty.' if is_model(annotation) else ""
                self._drop(child, f"This has no value. Give it one, or remove the key.{empty}")
            elif (value := self._fit(child, annotation)) is not None and not child.dropped:
                values[key] = value
        return None if node.dropped else self._validate(node, model, values)

    def _validate(
        self, node: Node, model: type[BaseModel], values: dict[str, Any]
    ) -> BaseModel | None:
        try:
            return model.model_validate(values)
        except ValidationError as invalid:
            errors = invalid.errors()
        for error in errors:
            at = node.find(error["loc"])
            if error["type"] == "missing" and at is node:
                self._report.add(
                    node.line, node.location, f'"{error["loc"][0]}" is missing. Add it.'
                )
            elif not at.dropped:
                self._report.add(at.line, at.location, f"{error['msg'].removesuffix('.')}.")
        node.dropped = True
        return None

    def _choice(self, node: Node, choices: dict[str, object]) -> object:
        text = self._expect(node, str)
        if self._any_case and text.lower() in choices:
            text = text.lower()
        if text not in choices and not node.dropped:
            self._drop(node, f"{quoted(text)} is not a valid value. {suggest(text, choices)}")
        return choices.get(text)

    def _expect(self, node: Node, shape: type) -> Any:
        """The node's value if it has that shape, or else an empty one. A blank has every shape."""
        if isinstance(node.value, shape):
            return node.value
        if not node.is_null:
            advice = (
                self._source.advice(node.line)
                or misplaced(node.location, self._model)
                or _HOW_TO_WRITE[shape]
            )
            found = quoted(node.value) if isinstance(node.value, str) else _SHAPES[type(node.value)]
            self._drop(node, f"This should be {_SHAPES[shape]}, but is {found}. {advice}")
        return shape()

    def _drop(self, node: Node, fault: str) -> None:
        node.dropped = True
        self._report.add(node.line, node.location, fault)


def _plain(node: Node, as_json: bool) -> object:
    """For a number, a date or the like, pydantic reads the text. For `Any`, JSON does."""
    if isinstance(node.value, dict):
        return {key: _plain(child, as_json) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(item, as_json) for item in node.value]
    if as_json and not node.is_text:
        with contextlib.suppress(ValueError):
            return json.loads(node.value.lower())
    return None if node.is_null else node.value
