"""From bytes to PyYAML's nodes. Nothing is constructed from them, so no tag can run code."""

import bisect
import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import yaml

from perdure_contracts import limits, saved
from perdure_gate.documents.report import Report

Advice = Callable[[str], str | None]

NULL = "tag:yaml.org,2002:null"
TOO_DEEP = f"This is nested more than {limits.YAML_DEPTH} deep, or an alias refers to itself."
TOO_MANY = f"The file has more than {limits.YAML_NODES:,} values, with its aliases written out."

_TAB = "YAML does not allow a tab here. Use spaces."
_ODD_SPACE = re.compile(r" *(?:- +)?(?:\w+:|-)?([^\S ])\s*[^\s#]")


class _OutOfBounds(yaml.MarkedYAMLError):
    pass


class _BoundedLoader(yaml.SafeLoader):
    _depth = 0
    _count = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._depth += 1
        self._count += 1
        if self._depth > limits.YAML_DEPTH or self._count > limits.YAML_NODES:
            problem = TOO_DEEP if self._depth > limits.YAML_DEPTH else TOO_MANY
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise _OutOfBounds(problem=problem, problem_mark=mark)
        tag = getattr(self.peek_event(), "tag", None)  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        if tag == "!":
            node.tag = tag  # PyYAML would drop it, and read "! done" as "done".
        self._depth -= 1
        return node


class Source:
    """A file's text. Its lines are counted as editors do; YAML also breaks them at U+2028."""

    def __init__(self, data: bytes, report: Report, advise: Advice) -> None:
        self._report = report
        self._advise = advise
        self._text = _decode(data, report)
        self._lines = self._text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def line_of(self, node: yaml.Node) -> int:
        return self._line_at(node.start_mark.index)

    def advice(self, line: int) -> str | None:
        """What its author is likely to have got wrong on a line that YAML misread."""
        text = self._lines[line - 1]
        if not (odd := _ODD_SPACE.match(text)):
            return self._advise(text)
        if odd[1] == "\t":
            return _TAB
        return f"The character U+{ord(odd[1]):04X} only looks like a space. Use a plain one."

    def compose(self) -> yaml.Node:
        """The root of the file's one document."""
        documents = [node for node in self._documents() if node.tag != NULL or node.value]
        if not documents:
            raise self._report.fatal(1, (), "The file is empty.")
        for extra in documents[1:]:
            fault = 'A second YAML document begins here. Remove the "---" before it.'
            self._report.add(self.line_of(extra), (), fault)
        return documents[0]

    def _documents(self) -> list[yaml.Node]:
        try:
            loader = _BoundedLoader(self._text)
        except yaml.reader.ReaderError as error:
            fault = f"The character U+{error.character:04X} is not allowed in YAML. Take it out."
            raise self._report.fatal(self._line_at(error.position), (), fault) from None
        documents = []
        try:
            while loader.check_node():
                documents.append(loader.get_node())
        except yaml.MarkedYAMLError as error:
            self._explain(error)
            raise self._report.refusal() from None
        except (ValueError, OverflowError):  # As from the escape "\UFFFFFFFF".
            fault = "This is not valid YAML: an escape or a number is out of range."
            raise self._report.fatal(self._line_at(loader.index), (), fault) from None
        return [node for node in documents if node]

    def _explain(self, error: yaml.MarkedYAMLError) -> None:
        index = error.problem_mark.index if error.problem_mark else 0
        line = self._line_at(index)
        if isinstance(error, _OutOfBounds):
            self._report.add(line, (), str(error.problem))
            return
        if self._text.startswith("\t", index):
            self._report.add(line, (), _TAB)
        elif not self.advice(line):
            begun = self._line_at(error.context_mark.index) if error.context_mark else line
            context = f" ({error.context}, from line {begun})" if begun != line else ""
            fault = (
                f"This is not valid YAML: {error.problem}{context}. Check the indentation, the "
                'brackets and the quotes. Quote text that holds ": " or begins with a symbol.'
            )
            self._report.add(line, (), fault)
        # The parser stops at the first slip, and whoever made it has often made it again.
        for number in range(1, len(self._lines) + 1):
            if advice := self.advice(number):
                self._report.add(number, (), advice)

    def _line_at(self, index: int) -> int:
        return bisect.bisect_right(self._starts, index)


def _decode(data: bytes, report: Report) -> str:
    if len(data) > limits.MANIFEST_BYTES:
        fault = f"The file takes {len(data):,} bytes, and may take {limits.MANIFEST_BYTES:,}."
        raise report.fatal(1, (), fault)
    return saved.with_plain_breaks(saved.text_of(data, report.filename))
