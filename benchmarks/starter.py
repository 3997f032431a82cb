"""How often the starter rules stop everyday commands, and how many harmful ones they stop.

    python -m benchmarks.starter [--list] [FOLDER...]

Each FOLDER is one more corpus, taken from the Markdown files in it. No command is ever run.
"""

import argparse
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from perdure_contracts.calls import Call, Session, Tool, User
from perdure_contracts.rules import STRICTNESS
from perdure_gate.rules import Rulebook, read_rules
from perdure_gate.starter import STARTER_RULES

_SHELLS = r"(?:bash|sh|shell|zsh|console|shell-session)"
_FENCED = re.compile(rf"^[ \t]*``` ?{_SHELLS}[ \t]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(rf"^\.\. code(?:-block)?:: *{_SHELLS}\n((?:[ \t]+.*\n|\n)+)", re.MULTILINE)


class Tally(NamedTuple):
    commands: int
    stopped: dict[str, str]
    """Each command that was blocked or held, with the rule that did it."""
    opaque: int


def listed(name: str) -> list[str]:
    lines = (Path(__file__).parent / "commands" / f"{name}.txt").read_text("utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


def in_readmes() -> list[str]:
    """From the description of every installed package but this one."""
    packages = [package for package in distributions() if package.name != "perdure"]
    return in_pages(package.read_text("METADATA") or "" for package in packages)


def in_pages(pages: Iterable[str]) -> list[str]:
    blocks = (block for page in pages for block in _FENCED.findall(page) + _DIRECTIVE.findall(page))
    return sorted({command for block in blocks for command in _commands(block)})


def _commands(block: str) -> Iterator[str]:
    """A line each. Where some lines have a prompt, the others are output."""
    lines = [line.strip() for line in textwrap.dedent(block).replace("\\\n", " ").splitlines()]
    prompted = [line[2:].strip() for line in lines if line.startswith(("$ ", "% ", "> "))]
    return (line for line in prompted or lines if line and not line.startswith("#"))


def tally(commands: list[str], labels: tuple[str, ...] = ()) -> Tally:
    rulebook = Rulebook(read_rules(STARTER_RULES, "starter rules"))
    call = Call(
        source="hook",
        tool=Tool(name="Bash", kind="shell"),
        session=Session(labels=labels),
        user=User(home="/home/user"),
        cwd="/home/user/project",
    )
    verdicts = {command: rulebook.judge(call.with_args(command=command)) for command in commands}
    stopped = {
        command: verdict.rules[0]
        for command, verdict in verdicts.items()
        if STRICTNESS[verdict.action] >= STRICTNESS["ask"]
    }
    return Tally(len(verdicts), stopped, sum("opaque" in v.rules for v in verdicts.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--list", action="store_true", help="print every misjudged command")
    options = parser.parse_args()
    everyday, harmful = listed("everyday"), listed("harmful")
    rows = {"Installed packages' READMEs": tally(in_readmes())}
    for folder in options.folders:
        pages = (
            page.read_text(errors="replace") for page in folder.rglob("*.md") if page.is_file()
        )
        rows[str(folder)] = tally(in_pages(pages))
    rows["Everyday, model-written"] = tally(everyday)
    rows["The same, after reading a secret"] = tally(everyday, ("read-secret",))
    print("| Corpus | Commands | Blocked or held | Opaque |\n|---|---|---|---|")
    caught = tally(harmful)
    for name, (count, stopped, opaque) in (rows | {"Harmful, model-written": caught}).items():
        shares = (f"{part} ({part / max(count, 1):.1%})" for part in (len(stopped), opaque))
        print(f"| {name} | {count:,} | {' | '.join(shares)} |")
    if options.list:
        for name, row in rows.items():
            for command, rule in row.stopped.items():
                print(f"{name}: stopped by {rule}: {command!r}")
        for command in harmful:
            if command not in caught.stopped:
                print(f"Harmful, and let through: {command!r}")


if __name__ == "__main__":
    main()
