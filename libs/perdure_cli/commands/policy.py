"""perdure rules, for what needs a stack, and perdure settings."""

import json
import sys
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from perdure_cli import output
from perdure_cli.arguments import Since, Until, patterns_of, time_of
from perdure_cli.backtest_lines import describe_change, describe_summary
from perdure_cli.commands.rules import File, group
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

if TYPE_CHECKING:
    from perdure._api import Document
    from perdure._policy import Policy

T = TypeVar("T")

commands = typer.Typer()
settings = typer.Typer(help="See and change the workspace's settings.", no_args_is_help=True)
commands.add_typer(group, name="rules")
commands.add_typer(settings, name="settings")

Note = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the change.")]
Expect = Annotated[
    int | None,
    typer.Option(metavar="REVISION", min=0, help="Refuse if another revision is in force."),
]


def ask_policy(work: Callable[["Policy"], Awaitable[T]]) -> T:
    from perdure._policy import Policy

    return ask(lambda api: work(Policy(api)))


@group.command()
def apply(file: File, expect: Expect = None, note: Note = "", as_json: AsJson = False) -> None:
    """Make FILE the workspace's rules. From its return on, every call is judged by them."""
    data = _read(file)
    _report(ask_policy(lambda policy: policy.apply(data, str(file), expect, note)), as_json)


@group.command()
def rollback(
    revision: Annotated[int, typer.Argument(metavar="REVISION", min=0, help="0 has no rules.")],
    expect: Expect = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Put an earlier revision's rules in force, as a new revision."""
    _report(ask_policy(lambda policy: policy.roll_back(revision, expect, note)), as_json)


@group.command("show")
def show_rules(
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


@group.command()
def history(as_json: AsJson = False) -> None:
    """List the revisions of the rules, newest first."""

    async def gather(policy: "Policy") -> list["Document"]:
        return [revision async for revision in policy.revisions()]

    fields = ("revision", "at", "by", "count", "restores", "note")
    output.print_list(ask_policy(gather), fields, as_json)


@group.command()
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
        data = _read(file)
        changes = ask_policy(lambda policy: policy.diff_file(data, str(file), old))
    else:
        changes = ask_policy(lambda policy: policy.diff(old, new))
    if as_json:
        output.print_json(changes)
    else:
        output.say("\n".join(_diff_lines(changes)) or "The rules are the same.")


@group.command()
def backtest(file: File, since: Since = None, until: Until = None, as_json: AsJson = False) -> None:
    """List the recorded calls that FILE would have changed, and then count them."""
    data, period = _read(file), {"since": time_of(since), "until": time_of(until)}

    async def print_changes(policy: "Policy") -> "Document":
        async for page in policy.backtest(data, str(file), **period):
            output.progress("")
            for change in page["changes"]:
                output.print_json(change) if as_json else output.say(describe_change(change))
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


@settings.command("show")
def show_settings(as_json: AsJson = False) -> None:
    """Show the workspace's settings."""
    _print_settings(ask_policy(lambda policy: policy.settings()), as_json)


@settings.command("set")
def set_settings(
    wait: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long a call is held: 30s, 10m, 2d.")
    ] = None,
    on_timeout: Annotated[
        Literal["block", "allow"] | None, typer.Option(help="If nobody decides in that time.")
    ] = None,
    safe: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TOOL",
            help="What may be called under restriction: TOOL, SERVER/TOOL or kind:KIND. Repeat it "
            "for each; it replaces the list, and '' leaves that empty.",
        ),
    ] = None,
    jail: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The jail policy, as a YAML file.")
    ] = None,
    reviewer: Annotated[
        Literal["anthropic", "openai", "off"] | None,
        typer.Option(help="The API that the reviewer agent's model speaks."),
    ] = None,
    reviewer_url: Annotated[str | None, typer.Option(metavar="URL")] = None,
    reviewer_model: Annotated[str | None, typer.Option(metavar="MODEL")] = None,
    reviewer_secret: Annotated[
        str | None, typer.Option(metavar="NAME", help="The stored secret with its API key.")
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option(
            "--pattern",
            metavar="KIND=REGEX",
            help="Redact this too. May be repeated. KIND= removes a pattern.",
        ),
    ] = None,
    injection_score: Annotated[
        Literal["on", "off"] | None,
        typer.Option(
            help="Whether a model scores results for prompt injection. What it could not read "
            "scores 0, so have rules check result.injection_coverage too."
        ),
    ] = None,
    injection_seconds: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long a result waits for that.")
    ] = None,
    investigators: Annotated[
        Literal["on", "off"] | None,
        typer.Option(help="Whether the reviewer's model reads finished sessions."),
    ] = None,
    read_payloads: Annotated[
        Literal["on", "off"] | None, typer.Option(help="Whether it then sees results too.")
    ] = None,
    investigations_per_day: Annotated[
        int | None, typer.Option(metavar="N", help="How many it reads at most.")
    ] = None,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Change the settings that are given, and leave the others."""
    given = {"wait": wait, "on_timeout": on_timeout, "safe": safe and list(filter(None, safe))}
    patch: Document = {name: value for name, value in given.items() if value is not None}
    patch |= _reviewer(reviewer, reviewer_url, reviewer_model, reviewer_secret)
    if patterns:
        patch["patterns"] = {kind: text or None for kind, text in patterns_of(patterns).items()}
    if injection_score:
        patch["injection_score"] = injection_score == "on"
    if injection_seconds is not None:
        patch["injection_seconds"] = injection_seconds
    if jail:
        from perdure_gate.jail_policy import read_jail_policy

        patch["jail"] = read_jail_policy(_read(jail), str(jail)).model_dump(mode="json")
    switches = {"investigators": investigators, "read_payloads": read_payloads}
    patch |= {name: word == "on" for name, word in switches.items() if word}
    if investigations_per_day is not None:
        patch["investigations_per_day"] = investigations_per_day
    if not patch:
        raise typer.BadParameter("Give a setting, such as --wait 10m.")
    _print_settings(ask_policy(lambda policy: policy.set_settings(**patch, note=note)), as_json)


def _reviewer(
    api: str | None, url: str | None, model: str | None, secret: str | None
) -> "Document":
    if api in (None, "off") and (url, model, secret) == (None, None, None):
        return {"reviewer": None} if api else {}
    if api in (None, "off") or not (url and model):
        raise typer.BadParameter(
            "Give --reviewer anthropic or openai, --reviewer-url and --reviewer-model together."
        )
    return {"reviewer": {"api": api, "url": url, "model": model, "secret": secret}}


def _print_settings(found: "Document", as_json: bool) -> None:
    if as_json:
        output.print_json(found)
        return
    reviewer = found["reviewer"] or {}
    rows = {
        "wait": f"{found['wait']:.12g}s",
        "on-timeout": found["on_timeout"],
        "safe": ", ".join(found["safe"]) or "nothing",
        **{f"jail-{name}": shown for name, shown in _jail_rows(found["jail"])},
        "reviewer": reviewer.get("api", "off"),
        **{f"reviewer-{name}": reviewer.get(name) for name in ("url", "model", "secret")},
        "injection-score": "on" if found["injection_score"] else "off",
        "injection-seconds": found["injection_score"] and f"{found['injection_seconds']:g}",
        "investigators": "on" if found["investigators"] else "off",
        "read-payloads": found["read_payloads"] and "on",
        "investigations-per-day": found["investigators"] and found["investigations_per_day"],
        **{f"pattern {kind}": pattern for kind, pattern in found["patterns"].items()},
        "changed": found["at"] and f"{found['at']} by {found['by']}",
        "note": found["note"],
    }
    output.print_table(("SETTING", "VALUE"), (row for row in rows.items() if row[1]))


def _jail_rows(policy: "Document") -> Iterator[tuple[str, str]]:
    yield "wrap", "on" if policy["wrap"] else "off"
    yield "hosts", "none" if policy["hosts"] == [] else ", ".join(policy["hosts"] or ())
    for name in ("deny_read", "deny_write", "allow_read", "sandbox_hosts"):
        yield name.replace("_", "-"), ", ".join(policy[name])


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            data = opened.read(limits.MANIFEST_BYTES + 1)
    except OSError as error:
        detail = f"The rule file {file} cannot be read: {error.strerror}. Check its path."
        raise Refusal(Code.NOT_FOUND, detail) from None
    if len(data) > limits.MANIFEST_BYTES:
        detail = f"A rule file may take {limits.MANIFEST_BYTES:,} bytes. Shorten {file}."
        raise Refusal(Code.TOO_LARGE, detail)
    return data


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
