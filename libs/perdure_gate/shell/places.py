"""The paths and hosts that a piece of text names."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from perdure_gate.shell.findings import Findings

# What stands for a working folder, and for a home, that the call does not give.
NO_CWD = "."
NO_HOME = "~"

_URL = re.compile(r"""(?<=[A-Za-z0-9])://([^\s/?#"'<>`]*)""")
_FILE_URL = re.compile(r"file:(?://[^/]*)?(/[^?#]*)", re.IGNORECASE)
_HOST = re.compile(r"\[([0-9a-fA-F:.]++)[^\]]*+\]|([\w.%\u3002\uff0e\uff61-]+)")
_WIDE_HOST = re.compile(r"((?:[\w.%-]|[^\s\0-\x7f])*\w)")
"""IDNA also takes marks and symbols, which in prose would end a name."""
_UNSEEN = re.compile(
    r"[\xad\u034f\u1806\u180b-\u180f\u200b-\u200d\u2060-\u2064\u206a-\u206f\ufe00-\ufe0f\ufeff"
    r"\U000e0100-\U000e01ef]"
)
"""What IDNA drops from a name, such as a soft hyphen."""
_DRIVE = re.compile(r"/?([A-Za-z]:)[/\\]")
_NORMAL = re.compile(r"\.?(?>/(?!\.\.?(?:/|\Z))[^/:~]++)++")
"""A path with nothing to resolve: no `.`, `..`, doubled slash, drive or tilde."""


def is_rooted(text: str) -> bool:
    """Whether it is a path that needs no working folder."""
    return text.startswith(("/", "~/")) or text == "~" or bool(_DRIVE.match(text))


def resolve(text: str, cwd: str, home: str) -> str:
    """Without `.`, `..` or doubled slashes. Links are not followed: that would be I/O."""
    if _NORMAL.fullmatch(path := text if text.startswith("/") else f"{cwd}/{text}"):
        return path
    if text == "~" or text.startswith("~/"):
        text = home + text[1:]
    elif not is_rooted(text):
        text = f"{cwd}/{text}"
    if drive := _DRIVE.match(text):
        return drive[1].upper() + _normal("/" + text[drive.end() :].replace("\\", "/"))
    if text == NO_HOME or text.startswith(f"{NO_HOME}/"):
        inside = posixpath.normpath("." + text[1:])
        return NO_HOME if inside == "." else f"{NO_HOME}/{inside}"
    path = _normal(text)
    return path if path.startswith("/") or path == NO_CWD else f"{NO_CWD}/{path}"


def _normal(path: str) -> str:
    return posixpath.normpath(path).replace("//", "/")


def note_host(authority: str, found: Findings) -> None:
    """From `user@host:port`, or any part of it that has the host."""
    name = _seen(authority.rpartition("@")[2])
    narrow = match[1] or match[2] if (match := _HOST.match(name)) else ""
    wide = None if name.isascii() else _WIDE_HOST.match(name)
    for spelt in (narrow, wide[1]) if wide and len(wide[1]) > len(narrow) else (narrow,):
        host = _seen(unquote(spelt)).lower()
        if not host.isascii() and len(host) < 256:
            with suppress(UnicodeError):
                host = host.encode("idna").decode()
        if host := host.rstrip("."):
            found.hosts[host] = None


def _seen(name: str) -> str:
    return name if name.isascii() else _UNSEEN.sub("", name)


def note_urls(text: str, found: Findings) -> None:
    for url in _URL.finditer(text) if "://" in text else ():
        found.spend()
        # Browsers end the host at a backslash, and curl does not.
        note_host(url[1].partition("\\")[0], found)
        note_host(url[1], found)


def path_of_file_url(text: str) -> str | None:
    url = _FILE_URL.match(text)
    return unquote(url[1]) if url else None
