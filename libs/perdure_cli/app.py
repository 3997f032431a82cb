"""The `perdure` command: exit status 0 is done, 1 is refused or failed, 2 is wrong usage."""

import functools
import importlib
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from perdure_cli import output

# Each command's module in `commands`, and its line in `perdure --help`, which imports none of them.
COMMANDS = {
    "demo": ("demo", "Run the parcel mission, which kills everything mid-call."),
    "up": ("stack", "Start NATS, PostgreSQL and every service."),
    "down": ("stack", "Stop the local stack."),
    "status": ("stack", "Show the local stack's address and processes."),
    "console": ("console", "Open the console in a browser, signed in."),
    "serve": ("stack", "Run one service in the foreground."),
    "doctor": ("doctor", "Show what works on this machine, and how to fix the rest."),
    "backup": ("backup", "Copy a whole cluster's state into one file."),
    "restore": ("backup", "Fill a new home, or an empty cluster, from a backup."),
    "kubernetes": ("kubernetes", "Look after perdure in a Kubernetes cluster."),
    "token": ("tokens", "Print the local admin token, or manage other tokens."),
    "secret": ("secrets", "Store, list and delete secrets."),
    "init": ("apps", "Write a small app to start from."),
    "deploy": ("apps", "Check an app and store it as a new revision."),
    "invoke": ("invocations", "Invoke an agent's method, and print the result as JSON."),
    "cancel": ("invocations", "Cancel an invocation."),
    "schedule": ("schedules", "Add, list and delete an agent's schedules."),
    "promise": ("promises", "Complete a promise, or get its webhook."),
    "agent": ("agents", "List agents, look at one and its files, and operate on it."),
    "card": ("cards", "Show, grant and revoke an agent's cards."),
    "rules": ("rules", "Write, test and apply the workspace's rules."),
    "settings": ("settings", "See and change the workspace's settings."),
    "contain": ("containment", "Quarantine, restrict, lock down, and lift that."),
    "holds": ("holds", "See, approve and deny held calls."),
    "machines": ("machines", "Invite, list and revoke developers' machines."),
    "proposals": ("proposals", "See, accept and dismiss proposed rules."),
    "redact": ("redact", "Replace secrets and personal data in standard input."),
    "guard": ("guard", "Put this machine's coding agents under the rules."),
    "oplog": ("oplog", "Print an agent's log, an entry a line."),
    "logs": ("oplog", "Print what an agent and its tools have printed and logged."),
    "search": ("oplog", "Search all agents' logs."),
    "record": ("record", "Search, export and verify the signed record."),
    "replay": ("replay", "Run an agent's history in this process, with no effects."),
    "mcp": ("mcp", "Put the guard in front of a stdio MCP server."),
    "proxy": ("proxies", "Put the guard in front of an HTTP MCP server or a model's API."),
    "jail": ("jail", "Run a command in the shell jail."),
    "sandbox": ("sandbox", "Build the image of the VM sandbox, and serve its tools."),
    "chaos": ("chaos", "Inject faults under load, and check the guarantees."),
}

_STYLE: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


@functools.cache
def commands_of(module: str) -> TyperGroup:
    holder = typer.Typer(**_STYLE)
    holder.add_typer(importlib.import_module(f"perdure_cli.commands.{module}").commands)
    return typer.main.get_group(holder)


class _LazyGroup(TyperGroup):
    """Lists the commands by their names alone, and imports only the one that is chosen."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, (_, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            module, _ = COMMANDS[name]
            return name, commands_of(module).commands[name], args[1:]
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, **_STYLE)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        output.say(f"perdure {metadata.version('perdure')}")
        raise typer.Exit


@app.callback()
def _perdure(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the release.")
    ] = False,
) -> None:
    """Python agents that survive a killed node, with their policies enforced before and after."""


def main() -> None:
    # Or httpx would import a command line of its own, with all that that needs.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        app(prog_name="perdure")
    except Exception as error:
        from perdure.errors import PerdureError
        from perdure_contracts.problems import Refusal

        if not isinstance(error, PerdureError | Refusal | OSError):
            raise
        output.complain(str(error))
        raise SystemExit(1) from None
