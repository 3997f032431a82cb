"""The Mission page without the console around it: its HTML, and just the files that it loads."""

import posixpath
import re
from collections.abc import Iterator

from perdure_gateway.routes.console import FOLDER, MEDIA_TYPES

SCRIPT = "pages/mission/alone.js"
STYLE = "styles/mission-alone.css"
FIRST_PAINT = "first-paint.js"
LOGO = "logo.svg"
STATIC_PATH = "/console/static"

# By suffix, how a file names another.
REFERENCES = {
    ".js": re.compile(r'(?P<before>\b(?:from|import)\s*")(?P<name>\.\.?/[^"]+)"'),
    ".css": re.compile(r'(?P<before>@import "|url\(")(?P<name>[^":]+)"'),
}


def files() -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    wanted = [SCRIPT, STYLE, FIRST_PAINT, LOGO]
    while wanted:
        if (name := wanted.pop()) not in found:
            found[name] = (FOLDER / name).read_bytes()
            wanted.extend(_named_by(name, found[name]))
    return found


def media_type(name: str) -> str:
    suffix = posixpath.splitext(name)[1]
    return MEDIA_TYPES[suffix] + (";charset=utf-8" if suffix == ".css" else "")


def resolve(name: str, reference: re.Match[str]) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), reference["name"]))


def served() -> str:
    return document(
        f'<link rel="icon" href="{STATIC_PATH}/{LOGO}">',
        f'<link rel="stylesheet" href="{STATIC_PATH}/{STYLE}">',
        f'<script src="{STATIC_PATH}/{FIRST_PAINT}"></script>',
        f'<script type="module" src="{STATIC_PATH}/{SCRIPT}"></script>',
    )


def document(*head: str) -> str:
    lines = (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        "<title>The parcel mission · perdure</title>",
        *head,
        "</head>\n<body>",
        "<noscript>This page needs JavaScript. <code>perdure demo</code> does not.</noscript>",
        '<div id="app"></div>\n</body>\n</html>\n',
    )
    return "\n".join(lines)


def _named_by(name: str, content: bytes) -> Iterator[str]:
    if pattern := REFERENCES.get(posixpath.splitext(name)[1]):
        yield from (resolve(name, each) for each in pattern.finditer(content.decode()))
