"""perdure rules: what needs only a rule file. The rest is in `revisions`."""

import shlex
import sys
from pathlib import Path

import typer

from perdure_cli import output
from perdure_cli.arguments import RuleFile, read_yaml
from perdure_cli.commands import revisions
from perdure_cli.output import AsJson
from perdure_contracts import limits, saved
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Rule

commands = typer.Typer()
group = typer.Typer(help="Write, test and apply the workspace's rules.", no_args_is_help=True)
commands.add_typer(group, name="rules")
group.add_typer(revisions.verbs)


@group.command()
def check(file: RuleFile, as_json: output.AlwaysJson = False) -> None:
    """Judge the calls on standard input, a JSON object a line, and print a verdict for each."""
    from perdure_gate.rules import Rulebook
    from perdure_gate.rules.lines import read_call

    book = Rulebook(_rules_in(file))
    home, refused = str(Path.home()), False
    lines = saved.lines_of(saved.open_text(sys.stdin.buffer), limits.HOOK_PAYLOAD_BYTES)
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            verdict = book.judge(read_call(line, home))
        except Refusal as refusal:
            # Whoever waits for this line's answer gets one, and it is not "allow".
            refused, fault = True, f"Line {number}: {refusal.detail}"
            output.complain(fault)
            output.print_json({"action": "block", "rules": [], "error": fault})
        else:
            more = verdict.model_dump(mode="json", exclude_defaults=True)
            output.print_json({"action": verdict.action, "rules": verdict.rules} | more)
    if refused:
        raise typer.Exit(1)


@group.command("test")
def run_examples(file: RuleFile, as_json: AsJson = False) -> None:
    """Check a rule file, and run its rules' examples."""
    from perdure_gate.rules import failed_examples

    rules = _rules_in(file)
    failed = failed_examples(rules)
    examples = sum(len(rule.examples.match) + len(rule.examples.no_match) for rule in rules)
    if as_json:
        failures = [
            {
                "rule": each.rule,
                "expected": each.expected,
                "position": each.position,
                "message": str(each),
            }
            for each in failed
        ]
        output.print_json({"rules": len(rules), "examples": examples, "failed": failures})
    else:
        for each in failed:
            output.say(str(each))
        output.say(f"Rules: {len(rules)}. Examples: {examples}. Failed: {len(failed)}.")
    if failed:
        raise typer.Exit(1)


@group.command()
def init(file: RuleFile = Path("rules.yaml")) -> None:
    """Write the starter rules to a new file, rules.yaml by default."""
    from perdure_gate.starter import STARTER_RULES

    try:
        with file.open("xb") as new:
            new.write(STARTER_RULES)
    except FileExistsError:
        raise Refusal(Code.CONFLICT, f"{file} is already there. Name another file.") from None
    except OSError as error:
        detail = f"{file} cannot be written: {error.strerror}. Check its folder."
        raise Refusal(Code.INVALID, detail) from None
    output.say(
        f"Wrote {file}. Edit it, and check it with: perdure rules test {shlex.quote(str(file))}"
    )


def _rules_in(file: Path) -> tuple[Rule, ...]:
    from perdure_gate.rules import read_rules

    return read_rules(read_yaml(file), str(file))
