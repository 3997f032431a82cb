"""perdure record: the signed account of what agents did."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output, verification
from perdure_cli.commands import record_keys
from perdure_cli.output import AsJson
from perdure_cli.record_lines import describe
from perdure_cli.remote import ask
from perdure_cli.verification import Checkpoints, Key
from perdure_ledger.exports import header_line

if TYPE_CHECKING:
    from perdure._api import Api, Document
    from perdure._record import Record

commands = typer.Typer()
record = typer.Typer(help="Search, export and verify the signed record.", no_args_is_help=True)
commands.add_typer(record, name="record")
record.add_typer(record_keys.keys, name="keys")

Index = Annotated[int, typer.Argument(metavar="INDEX", min=0, help="From `perdure record search`.")]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_FOLLOW_FROM = 10


@record.command()
def search(
    text: Annotated[
        str | None,
        typer.Argument(metavar="TEXT", help="Text to find, from the start of a word, in any case."),
    ] = None,
    since: Annotated[str | None, typer.Option(help="A time, or how long ago, such as 2h.")] = None,
    until: Annotated[str | None, typer.Option(help="The same.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as call, decision or alert.")] = None,
    source: Annotated[str | None, typer.Option(help="Such as agent, hook or mcp.")] = None,
    machine: Annotated[str | None, typer.Option(help="Only this machine's entries.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only those of calls to this tool.")] = None,
    verdict: Annotated[str | None, typer.Option(help="Such as allow, ask or block.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Such as error or denied.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print the last few, then wait for more.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search the record, newest first, an entry a line."""
    filters = {"text": text, "since": _time(since), "until": _time(until), "kind": kind}
    filters |= {"source": source, "machine": machine, "session": session, "tool": tool}
    filters |= {"verdict": verdict, "outcome": outcome}

    async def print_entries(api: "Api") -> None:
        routes, printed = _routes(api), 0
        filters["agent"] = agent and str(await api.resolve(agent))
        found = (
            routes.follow(_FOLLOW_FROM, **filters) if follow else routes.search(limit, **filters)
        )
        async for entry in found:
            _print(entry, as_json)
            if (printed := printed + 1) == limit:
                break
        _warn_if_behind(routes)

    ask(print_entries)


@record.command()
def show(index: Index, as_json: AsJson = False) -> None:
    """Print one entry whole, and the entries that correct it or point to it."""

    async def fetch(api: "Api") -> "Document":
        entry = await _routes(api).show(index)
        return entry | {"later": [each async for each in _routes(api).search(about=index)][::-1]}

    entry = ask(fetch)
    if as_json:
        output.print_json(entry)
        return
    output.say(describe(entry))
    output.say(json.dumps(entry["event"], indent=2, ensure_ascii=False))
    for later in entry["later"]:
        output.say(describe(later))


@record.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Or - for standard output.")],
) -> None:
    """Write the whole record as JSON Lines, under its newest checkpoint."""
    if str(file) == "-":
        sys.stdout.buffer.writelines(_exported())
        return
    # What is there stays until the new export is whole.
    draft = file if file.exists() and not file.is_file() else file.with_name(f".{file.name}.part")
    try:
        with draft.open("wb") as written:
            written.writelines(_exported())
        draft.replace(file)
    finally:
        if draft != file:
            draft.unlink(missing_ok=True)


@record.command()
def verify(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="An export, or an entry's proof. Else the live record."
        ),
    ] = None,
    key: Key = None,
    checkpoints: Checkpoints = None,
    as_json: AsJson = False,
) -> None:
    """Check that nothing in the record was changed, removed, inserted or reordered."""
    if file:
        verification.verify_file(file, key, checkpoints, as_json)
    else:
        pages = (page.decode(errors="surrogateescape") for page in _exported())
        lines = (line for page in pages for line in page.split("\n")[:-1])
        verification.verify_lines(lines, key, checkpoints, as_json)


@record.command()
def prove(index: Index) -> None:
    """Print one entry with the proof that it is in the record, for `verify` to check."""
    output.print_json(ask(lambda api: _routes(api).prove(index)))


@record.command()
def checkpoint(as_json: AsJson = False) -> None:
    """Print the newest signed checkpoint. Kept elsewhere, it shows any later rewrite."""
    standing = ask(lambda api: _routes(api).checkpoint())
    if as_json:
        output.print_json(standing)
    else:
        # As bytes, since its signature is over UTF-8 whatever the terminal's encoding.
        sys.stdout.buffer.write(standing["checkpoint"].encode())


@record.command()
def correct(
    index: Index,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What is wrong, and what is so.")],
    as_json: AsJson = False,
) -> None:
    """Add an entry that corrects an earlier one, which stays as it is."""
    _print(ask(lambda api: _routes(api).correct(index, text)), as_json)


def _exported() -> Iterator[bytes]:
    """An export's lines, a page at a time."""
    from perdure._api import Api

    async def pages() -> AsyncIterator[bytes]:
        async with Api() as api:
            standing = await (routes := _routes(api)).checkpoint()
            _warn_if_behind(routes)
            yield header_line(standing["checkpoint"]) + b"\n"
            async for page in routes.pages(0, standing["size"]):
                yield page

    async def next_of(source: AsyncIterator[bytes]) -> bytes:
        return await anext(source, b"")

    with asyncio.Runner() as runner:
        source = pages()
        while page := runner.run(next_of(source)):
            yield page


def _routes(api: "Api") -> "Record":
    from perdure._record import Record

    return Record(api)


def _print(entry: "Document", as_json: bool) -> None:
    if as_json:
        output.print_json(entry)
    else:
        output.say(describe(entry))


def _warn_if_behind(routes: "Record") -> None:
    if not routes.is_current:
        output.complain("The record is catching up, so the latest events may be missing here.")


def _time(text: str | None) -> str | None:
    if ago := re.fullmatch(r"(\d{1,4})([smhd])", text or ""):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    return text
