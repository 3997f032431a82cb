"""What a command prints with `--json`, as lines for `facts.breaks`."""

import json
import signal
from unittest import mock

from typer.testing import CliRunner

from perdure_cli.app import app

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number"}
_TYPES[float] = _TYPES[int]


def of_command(command, *arguments, case="", stdin=None):
    """Runs it in this process. A `case` names one of several kinds of output that it has."""
    words = [*command.split(), *map(str, arguments), "--json"]
    with mock.patch.object(signal, "signal"):  # Some commands set handlers, which would stay.
        ran = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
    assert ran.stdout, f"`perdure {' '.join(words)}` printed nothing. {ran.stderr}"
    name = f"perdure {command} --json" + f" ({case})" * bool(case)
    return {line for text in ran.stdout.splitlines() for line in of_value(name, json.loads(text))}


def of_value(name, value):
    yield name
    if value is not None:
        yield f"{name} + as {_TYPES[type(value)]}"
    if isinstance(value, dict):
        for field, part in value.items():
            yield from of_value(f"{name} .{field}", part)
    elif isinstance(value, list):
        for item in value:
            yield from of_value(f"{name} []", item)


def commands_not_in(lines, cli_lines):
    """Those that take `--json`, by `facts.cli`, and of whose output there is no line."""
    taking = {line.removesuffix(" + --json") for line in cli_lines if line.endswith(" + --json")}
    return sorted(taking - {line.partition(" --json")[0] for line in lines})
