"""The commands of `perdure rules` that need a stack: revisions, and backtests."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perdure_cli import output
from perdure_cli.arguments import Note, RuleFile, Since, Until, read_yaml, time_of
from perdure_cli.backtest_lines import describe_change, describe_summary
from perdure_cli.output import AsJson
from perdure_cli.remote import ask_policy

if TYPE_CHECKING:
    from perdure._api import Document
    from perdure._policy import Policy

verbs = typer.Typer()

Expect = Annotated[
    int | None,
    typer.Option(metavar="REVISION", min=0, help="Refuse if another revision is in force."),
]


@verbs.command()
def apply(file: RuleFile, expect: Expect = None, note: Note = "", as_json: AsJson = False) -> None:
    """Make FILE the workspace's rules. From its return on, every call is judged by them."""
    data = read_yaml(file)
    _report(ask_policy(lambda policy: policy.apply(data, str(file), expect, note)), as_json)


@verbs.command()
def rollback(
    revision: Annotated[int, typer.Argument(metavar="REVISION", min=0, help="0 has no rules.")],
    expect: Expect = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Put an earlier revision's rules in force, as a new revision."""
    _report(ask_policy(lambda policy: policy.roll_back(revision, expect, note)), as_json)


@verbs.command()
def show(
    revision: Annotated[int | None, typer.Argument(metavar="[REVISION]", min=0)] = None,
    as_json: AsJson = False,
) -> None:
    """Print the file of the rules in force, or of an earlier revision."""
    rules = ask_policy(lambda policy: policy.rules(revision))
    if as_json:
        output.print_json(rules)
        return
    author = f", by {rules['by']} at {rules['at']}" if rules["at"] else ""
    output.complain(f"Revision {rules['revision']}{author}.")
    if sys.stdout.isatty():
        output.say(rules["text"].replace("\r\n", "\n").removesuffix("\n"))
    else:
        sys.stdout.buffer.write(rules["text"].encode())


@verbs.command()
def history(as_json: AsJson = False) -> None:
    """List the revisions of the rules, newest first."""

    async def gather(policy: "Policy") -> list["Document"]:
        return [revision async for revision in policy.revisions()]

    fields = ("revision", "at", "by", "count", "restores", "note")
    output.print_list(ask_policy(gather), fields, as_json)


@verbs.command()
def diff(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A rule file.")] = None,
    old: Annotated[int | None, typer.Option("--from", metavar="REVISION", min=0)] = None,
    new: Annotated[int | None, typer.Option("--to", metavar="REVISION", min=0)] = None,
    as_json: AsJson = False,
) -> None:
    """Show what FILE would change, or how two revisions differ. The default is the one in force."""
    if (file and new is not None) or (file, old, new) == (None, None, None):
        raise typer.BadParameter("Give a FILE or --to, and not both; or give --from.")
    if file:
        data = read_yaml(file)
        changes = ask_policy(lambda policy: policy.diff_file(data, str(file), old))
    else:
        changes = ask_policy(lambda policy: policy.diff(old, new))
    if as_json:
        output.print_json(changes)
    else:
        output.say("\n".join(_diff_lines(changes)) or "The rules are the same.")


@verbs.command()
def backtest(
    file: RuleFile, since: Since = None, until: Until = None, as_json: AsJson = False
) -> None:
    """List the recorded calls that FILE would have changed, and then count them."""
    data, period = read_yaml(file), {"since": time_of(since), "until": time_of(until)}

    async def print_changes(policy: "Policy") -> "Document":
        async for page in policy.backtest(data, str(file), **period):
            output.progress("")
            for change in page["changes"]:
                if as_json:
                    output.print_json(change)
                else:
                    output.say(describe_change(change))
            if page["cursor"]:
                output.progress(f"Read {page['read']:,} of {page['entries']:,} entries.")
        return page

    last = ask_policy(print_changes)
    if not last["is_current"]:
        output.complain("The record is catching up, so the latest calls may be missing here.")
    if as_json:
        output.print_json({"summary": last["summary"]})
    else:
        output.say("\n".join(describe_summary(last)))


def _report(applied: "Document", as_json: bool) -> None:
    counts = [
        f"{len(applied[how])} {how}" for how in ("added", "changed", "removed") if applied[how]
    ]
    if as_json:
        output.print_json(applied)
    elif counts:
        output.say(f"Revision {applied['revision']} is in force: {', '.join(counts)}.")
    else:
        output.say(f"These rules are already in force, as revision {applied['revision']}.")
    if not as_json and (warning := applied.get("warning")):
        output.complain(warning)


def _diff_lines(changes: "Document") -> Iterator[str]:
    for sign, rules in (("+", changes["added"]), ("-", changes["removed"])):
        for rule in rules:
            yield f"{sign} {rule['id']}: {rule['action']} when {_shown(rule['when'])}"
    for was, now in changes["changed"]:
        yield f"~ {was['id']}"
        for field in was:
            if was[field] != now[field]:
                yield f"    - {field}: {_shown(was[field])}"
                yield f"    + {field}: {_shown(now[field])}"


def _shown(value: Any) -> str:
    """On one line, so that no rule's text can pass for a line of the diff."""
    if isinstance(value, str) and value.rstrip("\n").isprintable():
        return value.rstrip("\n")
    return json.dumps(value, ensure_ascii=False)
