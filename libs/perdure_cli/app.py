"""The `perdure` command: exit status 0 is done, 1 is refused or failed, 2 is wrong usage."""

import typer

from perdure.errors import PerdureError
from perdure_cli import output
from perdure_cli.commands import (
    agents,
    apps,
    backup,
    cards,
    chaos,
    containment,
    demo,
    doctor,
    holds,
    invocations,
    kubernetes,
    oplog,
    policy,
    promises,
    replay,
    rules,
    schedules,
    secrets,
    stack,
    tokens,
)
from perdure_contracts.problems import Refusal

app = typer.Typer(
    help="Python agents that survive a killed node, with their policies enforced before and after.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    stack,
    doctor,
    backup,
    kubernetes,
    tokens,
    secrets,
    apps,
    invocations,
    schedules,
    promises,
    agents,
    cards,
    rules,
    policy,
    containment,
    holds,
    oplog,
    replay,
    chaos,
):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app(prog_name="perdure")
    except (PerdureError, Refusal, OSError) as error:
        output.complain(str(error))
        raise SystemExit(1) from None
