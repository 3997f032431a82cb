"""perdure settings: what holds for the whole workspace."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from perdure_cli import output
from perdure_cli.arguments import Note, patterns_of, read_yaml
from perdure_cli.output import AsJson
from perdure_cli.remote import ask_policy

if TYPE_CHECKING:
    from perdure._api import Document

commands = typer.Typer()
settings = typer.Typer(help="See and change the workspace's settings.", no_args_is_help=True)
commands.add_typer(settings, name="settings")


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
    given = {
        "wait": wait,
        "on_timeout": on_timeout,
        "safe": safe and list(filter(None, safe)),
        "injection_score": injection_score and injection_score == "on",
        "injection_seconds": injection_seconds,
        "investigators": investigators and investigators == "on",
        "read_payloads": read_payloads and read_payloads == "on",
        "investigations_per_day": investigations_per_day,
    }
    patch: Document = {name: value for name, value in given.items() if value is not None}
    patch |= _reviewer(reviewer, reviewer_url, reviewer_model, reviewer_secret)
    if patterns:
        patch["patterns"] = {kind: text or None for kind, text in patterns_of(patterns).items()}
    if jail:
        from perdure_gate.jail_policy import read_jail_policy

        patch["jail"] = read_jail_policy(read_yaml(jail), str(jail)).model_dump(mode="json")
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
