"""perdure init and deploy."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_cli.remote import ask
from perdure_cli.updates import Move, Outcome, failures, is_news

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a small app to start from. No file is overwritten."""
    from perdure_cli.starter import write_starter

    app, files = write_starter(folder)
    if as_json:
        output.print_json({"app": app, "files": [str(file) for file in files]})
        return
    output.say(
        f"Wrote {' and '.join(map(str, files))}. Next:\n\n"
        "  perdure up --detach\n"
        f"  perdure deploy {shlex.quote(str(folder))}\n"
        f"""  perdure invoke {app}/Notebook/mine add '{{"note": "Buy tape"}}'\n"""
        f"  perdure oplog {app}/Notebook/mine"
    )


@commands.command()
def deploy(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder with perdure.yaml.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only list the agents that the code would not replay.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check an app and store it as a new revision. Agents that exist stay on theirs."""
    from perdure_cli.app_folder import read_app

    bundle = read_app(folder)
    app = ask(lambda api: api.deploy(bundle, activate=not check))
    if check:
        _check_histories(app["app"], app["revision"], as_json)
    elif as_json:
        output.print_json(app)
    else:
        output.say(f"Deployed {app['app']} as revision {app['revision']}.")
        for name, agent_type in app["agents"].items():
            output.say(f"  {name}: {', '.join(agent_type['methods'])}")
        if packages := [f"{name} {version}" for name, version in sorted(app["packages"].items())]:
            output.say(f"It uses {', '.join(packages)}.")
        output.say(
            "Agents that exist keep their code and their card until: "
            f"perdure agent update --all --app {app['app']}"
        )


def _check_histories(app: str, revision: str, as_json: bool) -> None:
    move = Move(revision, dry_run=True)

    def tell(outcome: Outcome) -> None:
        if is_news(outcome) and not as_json:
            output.say(move.describe(outcome))

    outcomes = ask(lambda api: move.each(api, app, None, tell))
    if as_json:
        agents = [outcome._asdict() for outcome in outcomes]
        output.print_json({"app": app, "revision": revision, "agents": agents})
    else:
        output.say(
            f"Agents of {app} that replay on revision {revision}: "
            f"{len(outcomes) - failures(outcomes)} of {len(outcomes)}. Nothing was changed."
        )
    raise typer.Exit(1 if failures(outcomes) else 0)
