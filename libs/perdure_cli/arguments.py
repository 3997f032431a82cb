"""What several commands take: a method, JSON, a key, a time and patterns."""

import os
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

Method = Annotated[str, typer.Argument(metavar="METHOD", help="The method's name.")]
Arguments = Annotated[
    str, typer.Argument(metavar="JSON", help="One JSON object, @FILE, or - for standard input.")
]
At = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Not before 2030-01-31T09:00:00Z, or a time in --zone."),
]
Zone = Annotated[str | None, typer.Option(help="A time zone, such as Europe/Lisbon.")]
Since = Annotated[str | None, typer.Option(help="A time, a date in UTC, or an age such as 2h.")]
Until = Annotated[str | None, typer.Option(help="The same.")]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_json(argument: str) -> bytes:
    """The text as it was given. The gateway checks it."""
    if argument == "-":
        return sys.stdin.buffer.read()
    if argument.startswith("@"):
        return Path(argument[1:]).read_bytes()
    return os.fsencode(argument)


def patterns_of(options: list[str] | None) -> dict[str, str]:
    pairs = [option.partition("=") for option in options or ()]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter(r"Write --pattern KIND=REGEX, such as 'employee=EMP-\d{6}'.")
    return {kind: pattern for kind, _, pattern in pairs}


def time_of(text: str | None) -> str | None:
    """An age, such as `2h`, or a date, as a time. Anything else is for the gateway to read."""
    if ago := re.fullmatch(r"(\d{1,4})([smhd])", text or ""):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text or ""):
        return f"{text}T00:00:00Z"
    return text
