"""`perdure demo`."""

import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perdure_cli import output

if TYPE_CHECKING:
    from perdure._api import Document

commands = typer.Typer()

_CAVEAT = (
    "The knife's append ran twice, before the kill and after it. The ledger has one cut because\n"
    "the agent's files were rebuilt from its log, as they were at the Start. An outside effect,\n"
    "such as a payment, is not undone like that: it still needs perdure.idempotency_key()."
)


@commands.command()
def demo(
    as_json: output.AsJson = False,
    evidence: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save it. [default: a new temporary folder]"),
    ] = None,
    app: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run the parcel mission: kill everything mid-call, recover, and check the policies held."""
    if evidence:
        evidence.mkdir(parents=True, exist_ok=True)
    folder = evidence or Path(tempfile.mkdtemp(prefix="perdure-evidence-"))
    report = _run(app or _example(), folder.absolute(), quiet=as_json)
    if as_json:
        output.print_json(report)
    else:
        _print(report)
    if not report["ok"]:
        raise typer.Exit(1)


def _example() -> Path:
    libs = Path(__file__).parents[2]
    in_checkout = libs.parent / "examples" / "parcel"
    return in_checkout if libs.name == "libs" else libs / "perdure_examples" / "parcel"


def _run(app: Path, folder: Path, *, quiet: bool) -> "Document":
    import shutil

    from perdure.errors import PerdureError
    from perdure_cli.app_folder import read_app
    from perdure_cli.mission.checks import run_checks
    from perdure_cli.mission.steps import Mission
    from perdure_cli.stack.files import remove_tree
    from perdure_contracts.problems import Refusal

    began, error = time.monotonic(), None
    scratch = Path(tempfile.mkdtemp(prefix="perdure-demo-"))
    mission = Mission(scratch / "home", (lambda _: None) if quiet else output.say)
    try:
        mission.run(read_app(app))
    except (PerdureError, Refusal, TimeoutError) as fault:
        error = str(fault) or "The mission took too long."
    finally:
        mission.stack.down()
        if (logs := mission.stack.home / "logs").is_dir():
            shutil.copytree(logs, folder / "logs", dirs_exist_ok=True)
        remove_tree(scratch)
    checks = run_checks(mission.evidence)
    report = {
        "ok": error is None and all(check["ok"] for check in checks),
        "error": error,
        "checks": checks,
        "note": _CAVEAT.replace("\n", " "),
        "evidence": str(folder),
        "seconds": round(time.monotonic() - began, 1),
    }
    mission.evidence.save(folder, report)
    return report


def _print(report: "Document") -> None:
    from rich.text import Text

    marks = {True: Text("pass", style="green"), False: Text("FAIL", style="bold red")}
    output.say("")
    rows = [(marks[check["ok"]], check["name"], check["saw"]) for check in report["checks"]]
    output.print_table(("", "Check", "Seen"), rows)
    if report["error"]:
        output.complain(f"\n{report['error']}")
    if report["ok"]:
        output.say(f"\n{_CAVEAT}")
    verdict = "passed" if report["ok"] else "FAILED"
    output.say(f"\nThe mission {verdict} in {report['seconds']} s. Evidence: {report['evidence']}")
