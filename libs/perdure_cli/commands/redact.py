"""perdure redact: a filter, which needs a stack only for names."""

import os
import secrets
import select
import signal
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.arguments import patterns_of
from perdure_cli.stack.home import Home
from perdure_contracts import limits
from perdure_contracts.local import home_path
from perdure_gate.redaction import Redactor
from perdure_gate.redaction.streams import wide_encoding

commands = typer.Typer()

Patterns = Annotated[
    list[str] | None,
    typer.Option(
        "--pattern", metavar="KIND=REGEX", help="A further pattern, for RE2. May be repeated."
    ),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print one JSON object, with the text and the kinds found.")
]
Names = Annotated[
    bool, typer.Option("--names", help="Also names, addresses and places, by the stack's model.")
]

_SILENCE_SECONDS = 0.2


@commands.command()
def redact(patterns: Patterns = None, names: Names = False, as_json: AsJson = False) -> None:
    """Copy standard input to standard output, with placeholders for secrets and personal data.

    A value gets the placeholder that it has in this home's workspace, or in that of
    PERDURE_REDACTION_KEY. With neither, placeholders hold for one run.
    """
    redactor = Redactor(_key(), patterns_of(patterns))
    if not names:  # With them, a socket that breaks would end it too, and without a word.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # As any filter ends before `head`.
    stream, whole = redactor.stream(), bytearray()
    write = whole.extend if as_json or names else _write
    for chunk in _chunks():
        write(stream.feed(chunk) if chunk else stream.pause())
        if len(whole) > limits.REDACTION_BYTES:
            option = "--names" if names else "--json"
            raise typer.BadParameter(f"The input is too long for {option}. Leave the option out.")
    write(stream.close())
    data, findings = bytes(whole), set(stream.findings)
    if names:
        from perdure_cli.names import without_names

        data, kinds = without_names(data, redactor)
        findings.update(kinds)
    if as_json:
        text = data.decode(wide_encoding(data) or "utf-8", errors="replace")
        output.print_json({"text": text, "findings": sorted(findings)})
    else:
        _write(data)


def _key() -> str:
    if key := os.environ.get("PERDURE_REDACTION_KEY"):
        return key
    home = Home(home_path())
    if home.has_secrets():
        return home.secrets().redaction_key
    try:
        return (home.path / "guard" / "redaction.key").read_text().strip()
    except OSError:  # No guard stands alone here either.
        return secrets.token_hex(32)


def _chunks() -> Iterator[bytes]:
    """An empty one each time that the input falls silent, as that of `tail -f` does."""
    source = sys.stdin.fileno()
    while chunk := os.read(source, limits.REDACTION_WINDOW_BYTES):
        yield chunk
        if not select.select([source], [], [], _SILENCE_SECONDS)[0]:
            yield b""


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
