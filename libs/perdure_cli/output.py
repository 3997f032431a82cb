"""Printing. Whatever users or agents wrote stays text: it is never markup or a terminal escape."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import typer

from perdure_contracts.controls import inert as inert

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AlwaysJson = Annotated[bool, typer.Option("--json", help="It prints JSON in any case.")]


def say(text: str) -> None:
    print(inert(text), flush=True)


def complain(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def progress(text: str) -> None:
    """On a terminal's last line, in place of what was said there before."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    say(json.dumps(value, ensure_ascii=False))


def print_list(
    items: Sequence[Mapping[str, object]], fields: Sequence[str], as_json: bool = False
) -> None:
    if as_json:
        print_json(items)
        return
    headings = [field.removesuffix("_at").upper() for field in fields]
    rows = (["" if item[field] is None else item[field] for field in fields] for item in items)
    print_table(headings, rows)


def print_checks(heading: str, checks: Iterable[tuple[bool, str, object]]) -> None:
    """Whether each has passed, its name, and what goes under `heading`."""
    from rich.text import Text

    marks = {True: Text("pass", style="green"), False: Text("FAIL", style="bold red")}
    print_table(("", "Check", heading), ((marks[ok], name, more) for ok, name, more in checks))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(inert(str(cell))) for cell in row))
    # Wrapped cells are no use to a pipe.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
