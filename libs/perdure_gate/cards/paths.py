"""Paths, as grants name them and as requests do."""

import posixpath
import re
from itertools import takewhile

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.patterns import Pattern, Segments, Wild

_WILDCARDS = {wild.value: wild for wild in Wild}
_GLOB = re.compile(r"[*?]|\{[^{},]*,[^{}]*\}")

_SYSTEM_FOLDERS = frozenset(
    {"bin", "dev", "etc", "proc", "sbin", "sys", "tmp", "usr", ".perdure"}
    | {"lib", "lib32", "lib64", "libexec", "libx32"}
)
"""What a worker's private root needs for itself."""


def path_segments(path: str) -> Segments | None:
    """The names along `path` once it is normalised, or None if it is no absolute path."""
    if not path.startswith("/") or "\0" in path:
        return None
    return tuple(filter(None, posixpath.normpath(path).split("/")))


def path_pattern(text: str) -> Pattern:
    names = path_segments(text)
    if names is None:
        example = "/" + text if text.startswith("*") else "/workspace/**"
        fault = f'"{text}" is not an absolute path. Begin it with "/", as in "{example}".'
    elif ".." in text.split("/"):
        fault = f'Paths are judged after ".." is resolved. Write "{_join(names)}".'
    elif names and text.endswith("/") and names[-1] != "**":
        fault = (
            f'No path ends with "/". Write "{_join(names)}/**" for the folder and all that it '
            f'holds, or "{_join(names)}" for the folder alone.'
        )
    elif text != _join(names):
        fault = f'Paths are judged in their normal form. Write "{_join(names)}".'
    else:
        return tuple(map(_segment, names))
    raise Refusal(Code.INVALID, fault)


def literal_prefix(pattern: Pattern) -> str:
    """The path that `pattern` spells before its first wildcard."""
    return _join(tuple(map(str, takewhile(lambda segment: isinstance(segment, str), pattern))))


def in_system_folder(first_name: object) -> str | None:
    """The fault of a path that begins with this name, if it has one."""
    if first_name not in _SYSTEM_FOLDERS:
        return None
    return (
        f"/{first_name} belongs to the system, so none of an agent's files is ever there. "
        "Use a folder such as /workspace or /data."
    )


def _segment(name: str) -> str | Wild:
    if name in _WILDCARDS:
        return _WILDCARDS[name]
    if _GLOB.search(name):
        fault = (
            f'"{name}" is a partial wildcard, which cards do not have. Write one name in full, '
            '"*" for any one name, or "**" for any number of them.'
        )
    elif name != name.strip().removesuffix(","):
        fault = f'"{name}" has a space or a comma at one end. Name one path at a time.'
    elif len(name.encode()) > limits.FILE_NAME_BYTES:
        fault = f"A file's name may take {limits.FILE_NAME_BYTES} bytes. Use a shorter one."
    else:
        return name
    raise Refusal(Code.INVALID, fault)


def _join(names: Segments) -> str:
    return "/" + "/".join(names)
