"""The manual's pages, and the code in them."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(*languages, page=None):
    """Of one page, by its path from the top of the repository, or of all."""
    found = []
    for path in [ROOT / page] if page else PAGES:
        name, text = str(path.relative_to(ROOT)), path.read_text()
        for match in _FENCED.finditer(text):
            if not languages or match[2] in languages:
                line = text.count("\n", 0, match.start()) + 1
                found.append(Block(name, line, match[2], dedent(match[3])))
    return found


def prose(page):
    return _FENCED.sub("", page.read_text())
