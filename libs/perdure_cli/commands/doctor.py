"""`perdure doctor`."""

import typer

from perdure_cli import output
from perdure_cli.output import AsJson
from perdure_contracts.local import home_path

commands = typer.Typer()


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Show what works on this machine, and the fix for what does not."""
    from perdure_cli.stack.checkup import Grade, examine

    findings = examine(home_path())
    ok = all(finding.grade is not Grade.FAILED for finding in findings)
    if as_json:
        output.print_json({"ok": ok, "checks": [finding._asdict() for finding in findings]})
    else:
        rows = [(one.name, one.grade, f"{one.detail}\n{one.fix}".strip()) for one in findings]
        output.print_table(("Check", "Result", "Detail"), rows)
    raise typer.Exit(0 if ok else 1)
