"""A YAML file read into a pydantic model, with every fault tied to its line and key.

`syntax` turns bytes into PyYAML's nodes, `tree` expands their aliases and merges, and `shapes` fits
the tree to the model. Whoever owns the model then adds the faults that only it can see.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from perdure_gate.documents.report import Location, Report
from perdure_gate.documents.shapes import Shaper
from perdure_gate.documents.syntax import Advice, Source
from perdure_gate.documents.tree import Node, expand

__all__ = ["Document", "Fault", "Location", "load"]

Model = TypeVar("Model", bound=BaseModel)

Fault = tuple[Location, str]
"""Where in the model something is wrong, by the file's own keys, and what to do about it."""


@dataclass(frozen=True)
class Document(Generic[Model]):
    value: Model
    filename: str
    root: Node

    def refuse_any(self, faults: Iterable[Fault]) -> None:
        """Raise one refusal for all of `faults`, if there are any."""
        _refuse_any(Report(self.filename), self.root, faults)


def load(
    data: bytes,
    filename: str,
    model: type[Model],
    *,
    check: Callable[[Model], Iterable[Fault]] = lambda value: (),
    advise: Advice = lambda line: None,
    any_case: bool = False,
) -> Document[Model]:
    """Read `data`, or raise one refusal that lists all its faults.

    `check` also runs on a faulty file, less the parts that do not fit the model. `advise` is shown
    the lines of a file that YAML misread, and may know what their author meant. With `any_case`,
    `Block` is read as the choice `block`.
    """
    report = Report(filename)
    source = Source(data, report, advise)
    root = expand(source, report)
    report.name_items(root.ids())
    value = Shaper(model, source, report, any_case=any_case).fit(root)
    if value is None:
        raise report.refusal()
    _refuse_any(report, root, check(value))
    return Document(value, filename, root)


def _refuse_any(report: Report, root: Node, faults: Iterable[Fault]) -> None:
    for location, text in faults:
        node = root.find(location)
        if not node.dropped:
            report.add(node.line, node.location, text)
    if report:
        raise report.refusal()
