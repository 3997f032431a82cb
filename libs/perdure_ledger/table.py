"""The record as CSV in which no spreadsheet finds a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from perdure_contracts import limits
from perdure_contracts.controls import inert
from perdure_contracts.payloads import storable
from perdure_ledger.columns import COLUMNS, CONTENTS, text_at

_PLACES = COLUMNS | CONTENTS
# Where the list separator is a semicolon, a spreadsheet also begins a cell after one of those, or
# after a tab or a line's end, since it does not take our quotes for quotes there.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[^\S\t\n]*(?:"[" ]*)?[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def header() -> bytes:
    """The mark at its start is how Excel knows UTF-8."""
    return codecs.BOM_UTF8 + _encoded([["index", "time", *_PLACES]])


def rows(entries: Iterable[dict[str, Any]]) -> bytes:
    return _encoded(
        [each["index"], each["time"], *(cell(text_at(each["event"], p)) for p in _PLACES.values())]
        for each in entries
    )


def cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", storable(inert(text), limits.CELL_CHARS))


def _encoded(lines: Iterable[Sequence[object]]) -> bytes:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_NONNUMERIC).writerows(lines)
    return written.getvalue().encode()
