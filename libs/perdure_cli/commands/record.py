"""perdure record: the signed account of what agents did."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from perdure_cli import exporting, output, verification
from perdure_cli.arguments import Since, Until, time_of
from perdure_cli.commands import record_keys
from perdure_cli.output import AsJson
from perdure_cli.record_lines import describe
from perdure_cli.remote import ask
from perdure_cli.verification import Checkpoints, Key
from perdure_ledger import table
from perdure_ledger.exports import header_line

if TYPE_CHECKING:
    from perdure._api import Api, Document
    from perdure._record import Record

commands = typer.Typer()
record = typer.Typer(help="Search, export and verify the signed record.", no_args_is_help=True)
commands.add_typer(record, name="record")
record.add_typer(record_keys.keys, name="keys")

Index = Annotated[int, typer.Argument(metavar="INDEX", min=0, help="From `perdure record search`.")]

Source = Annotated[str | None, typer.Option(help="Such as agent, hook or mcp.")]
Kind = Annotated[str | None, typer.Option(help="Such as call, decision or alert.")]
Machine = Annotated[str | None, typer.Option(help="Only this machine's entries.")]
Session = Annotated[str | None, typer.Option(help="Only this session's.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent's.")]
Tool = Annotated[str | None, typer.Option(help="Only those of calls to this tool.")]
Verdict = Annotated[str | None, typer.Option(help="Such as allow, ask or block.")]
Outcome = Annotated[str | None, typer.Option(help="Such as error or denied.")]

_FOLLOW_FROM = 10


@record.command()
def search(
    text: Annotated[
        str | None,
        typer.Argument(metavar="TEXT", help="Text to find, from the start of a word, in any case."),
    ] = None,
    since: Since = None,
    until: Until = None,
    kind: Kind = None,
    source: Source = None,
    machine: Machine = None,
    session: Session = None,
    agent: Agent = None,
    tool: Tool = None,
    verdict: Verdict = None,
    outcome: Outcome = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print the last few, then wait for more.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search the record, newest first, an entry a line."""
    filters = {"text": text, "since": time_of(since), "until": time_of(until), "kind": kind}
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
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A new file, or - for standard output.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write a table for a spreadsheet.")] = False,
    otlp: Annotated[
        str | None, typer.Option(metavar="URL", help="Send logs to this OTLP/HTTP collector.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Only entries that hold this text.")] = None,
    since: Since = None,
    until: Until = None,
    kind: Kind = None,
    source: Source = None,
    machine: Machine = None,
    session: Session = None,
    agent: Agent = None,
    tool: Tool = None,
    verdict: Verdict = None,
    outcome: Outcome = None,
    start: Annotated[int, typer.Option(metavar="INDEX", min=0, help="Begin at this entry.")] = 0,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="With --otlp: go on sending new entries.")
    ] = False,
) -> None:
    """Write the whole record as signed JSON Lines, or any part as CSV or to a collector."""
    filters = {"text": text, "since": time_of(since), "until": time_of(until), "kind": kind}
    filters |= {"source": source, "machine": machine, "session": session, "tool": tool}
    filters |= {"verdict": verdict, "outcome": outcome}
    if (file is None) == (otlp is None) or (as_csv and not file) or (follow and file):
        raise typer.BadParameter(
            "Give FILE, or FILE --csv, or --otlp URL with or without --follow."
        )

    async def pages(api: "Api") -> AsyncIterator[list["Document"]]:
        routes, filters["agent"] = _routes(api), agent and str(await api.resolve(agent))
        async for page in routes.runs(start, follow=follow, **filters):
            yield page
        _warn_if_behind(routes)

    async def write_table(api: "Api", written: BinaryIO) -> None:
        written.write(table.header())
        async for page in pages(api):
            written.write(table.rows(page))

    if file is None:
        from perdure_cli import collector

        destination = collector.destination_of(otlp or "")
        sent = ask(lambda api: collector.send(destination, pages(api)))
        output.say(f"Entries sent: {sent:,}.")
    elif as_csv:
        with exporting.creating(file) as written:
            ask(lambda api: write_table(api, written))
    elif start or agent or any(filters.values()):
        raise typer.BadParameter("Only the whole record can be verified. To filter, add --csv.")
    else:
        with exporting.creating(file) as written:
            written.writelines(_exported())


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
def prove(index: Index, as_json: output.AlwaysJson = False) -> None:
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
