"""Following a tutorial: its commands, and what it shows them to print."""

import re


def steps(block):
    """Of a console block: each command, with the lines that are shown below it."""
    for step in f"\n{block.text}".split("\n$ ")[1:]:
        command, _, shown = step.partition("\n")
        yield command, shown.strip()


def shows(output, shown):
    """Whether all that is shown is in the output, in order. Three dots stand for anything."""
    parts = re.split(r"\s*\.\.\.\s*|\n", shown)
    return bool(re.search(".*".join(map(re.escape, filter(None, parts))), output, re.DOTALL))
