"""What several commands take: a method, JSON, a YAML file, a note, a time and patterns."""

import os
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from perdure_contracts import limits, saved
from perdure_contracts.problems import Code, Refusal

Method = Annotated[str, typer.Argument(metavar="METHOD", help="The method's name.")]
Arguments = Annotated[
    str, typer.Argument(metavar="JSON", help="One JSON object, @FILE, or - for standard input.")
]
At = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Not before 2030-01-31T09:00:00Z, or a time in --zone."),
]
RuleFile = Annotated[Path, typer.Argument(metavar="FILE", help="A rule file.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
Zone = Annotated[str | None, typer.Option(help="A time zone, such as Europe/Lisbon.")]
Since = Annotated[str | None, typer.Option(help="A time, a date in UTC, or an age such as 2h.")]
Until = Annotated[str | None, typer.Option(help="The same.")]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def read_json(argument: str) -> bytes:
    """The text as it was given, in UTF-8. The gateway checks it."""
    if argument == "-":
        return read_input(limits.VALUE_BYTES).encode()
    if argument.startswith("@"):
        path = argument[1:]
        return saved.text_of(saved.read_file(path, limits.VALUE_BYTES), path).encode()
    return os.fsencode(argument)


def read_input(limit: int) -> str:
    name = "Standard input"
    return saved.text_of(saved.read_stream(sys.stdin.buffer, name, limit), name)


def read_yaml(file: Path) -> bytes:
    """In UTF-8, as the gateway takes it."""
    try:
        data = saved.read_file(file, limits.MANIFEST_BYTES)
    except OSError as error:
        detail = f"{file} cannot be read: {error.strerror}. Check its path."
        raise Refusal(Code.NOT_FOUND, detail) from None
    return saved.text_of(data, str(file)).encode()


def patterns_of(options: list[str] | None) -> dict[str, str]:
    pairs = [option.partition("=") for option in options or ()]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter(r"Write --pattern KIND=REGEX, such as 'employee=EMP-\d{6}'.")
    return {kind: pattern for kind, _, pattern in pairs}


def time_of(text: str | None) -> str | None:
    """An age, such as `2h`, or a date, as a time. Anything else is for the gateway to read."""
    if ago := re.fullmatch(r"(\d{1,4})([smhdw])", text or ""):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text or ""):
        return f"{text}T00:00:00Z"
    return text
