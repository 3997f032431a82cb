"""What rules know of a call beyond its own fields: its commands, its paths and its hosts."""

import functools
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool, ToolKind
from perdure_gate.shell.findings import Exhausted, Findings
from perdure_gate.shell.places import (
    NO_CWD,
    NO_HOME,
    is_rooted,
    note_host,
    note_urls,
    path_of_file_url,
    resolve,
)

_PATH_KEYS = {"path", "file", "filename", "filepath", "dir", "directory", "folder", "cwd"}
_PATH_KEYS |= {"pathname", "dirname", "workdir", "src", "dst", "dest"}
# These name a file only in a tool that is known to work on files.
_FILE_TOOL_KEYS = {"source", "destination", "target", "from", "to"}
_TEXT_KEYS = {"content", "text", "string", "str", "body", "message", "patch", "diff", "code"}
_HOST_KEYS = {"host", "hostname", "domain"}
_URL_KEYS = {"url", "uri", "endpoint"}
_PLACE_KEYS = _PATH_KEYS | _FILE_TOOL_KEYS | _HOST_KEYS | _URL_KEYS
_MAY_NAME_A_PLACE = re.compile(r"[/\\~$]")
_READING_VERBS = {"read", "get", "list", "view", "search", "find", "grep", "glob", "stat", "tree"}
_WRITING_VERBS = {"write", "edit", "replace", "create", "delete", "remove", "move", "update", "set"}
_KEY_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WHOLE_URL = re.compile(r"\s*[A-Za-z][\w+.-]{0,30}://\S*\s*")
_PATCHED_FILE = re.compile(
    r"^[ \t]*\*\*\*[ \t]*(?:(?:Add|Update|Delete|(Move))[ \t]+File|Move to):(.+)", re.MULTILINE
)
_HOME_VARIABLE = re.compile(r"^\$(?:HOME|\{HOME\})(?=/|$)")


class Facts(NamedTuple):
    commands: list[dict[str, Any]]
    """Each has a `program` and its `args`."""
    opaque: bool
    paths: list[str]
    hosts: list[str]
    writes: list[str]
    """Those of the paths that the call is seen to create, change or delete."""


class PartialFacts(Facts):
    """Of a call that was not read to its end, so they may lack what it plainly holds."""


def facts_of(call: Call) -> Facts:
    """It never raises. What it cannot follow, or has no time for, makes the call opaque."""
    found = _find(call)
    commands = [{"program": program, "args": args} for program, *args in found.commands]
    opaque = found.opaque or found.is_cut_short
    kind = PartialFacts if found.is_cut_short else Facts
    return kind(commands, opaque, list(found.paths), list(found.hosts), list(found.writes))


def findings_of_script(script: str, home: str) -> Findings:
    """For shell text that is no call, and has no known folder to run in."""
    return _of_command(script, NO_CWD, resolve(home, NO_CWD, NO_HOME))


def _find(call: Call) -> Findings:
    home = resolve(call.user.home, NO_CWD, NO_HOME) if call.user.home else NO_HOME
    cwd = resolve(call.cwd, NO_CWD, home) if call.cwd else NO_CWD
    arguments = call.args
    if call.tool.kind == "shell":
        arguments = arguments.copy()
        found = _of_command(arguments.pop("command", None), cwd, home)
        found.opaque |= call.tool.name.lower() == "powershell"
        found.start_again()
    else:
        found = Findings()
    try:
        _Arguments(call.tool, cwd, home, found).note(arguments)
    except Exhausted:
        found.opaque = True
    return found


def _of_command(command: Any, cwd: str, home: str) -> Findings:
    is_words = isinstance(command, list) and command and all(isinstance(w, str) for w in command)
    if isinstance(command, str) or is_words:
        return _shell()(command, cwd, home)
    found = Findings()
    found.opaque = True
    return found


@functools.cache
def _shell() -> Callable[[str | list[str], str, str], Findings]:
    """Only a process that meets a shell call pays for loading the parser."""
    from perdure_gate.shell.memory import findings_of

    return findings_of


class _Arguments:
    """The paths and hosts in the arguments of any tool."""

    def __init__(self, tool: Tool, cwd: str, home: str, found: Findings) -> None:
        self.kind = tool.kind
        is_short = len(tool.name) <= limits.REMEMBERED_COMMAND_CHARS
        self.writes = (_may_write if is_short else _may_write.__wrapped__)(tool.name, tool.kind)
        self.cwd = cwd
        self.home = home
        self.found = found

    def note(self, arguments: dict[str, Any]) -> None:
        """Level by level, so that a long list cannot use up the time of a path beside it."""
        waiting: list[tuple[str, object]] = [("", arguments)]
        for key, value in waiting:
            room = max(limits.ARGUMENT_VALUES - len(waiting), 0)
            if isinstance(value, str):
                self._text(key, value)
            elif isinstance(value, dict):
                self.found.is_cut_short |= len(value) > room
                for name, item in islice(value.items(), room):
                    waiting.append((_noun(str(name)[-40:]), item))
                    if "/" in str(name):
                        self._text("", str(name))
            elif isinstance(value, list | tuple):
                self.found.is_cut_short |= len(value) > room
                waiting += ((key, item) for item in value[:room])

    def _text(self, key: str, text: str) -> None:
        if "*** Begin Patch" in text or key == "patch":
            for file in _PATCHED_FILE.finditer(text):
                for name in file[2].split("->") if file[1] else [file[2]]:
                    self.found.spend()
                    self._path(name.strip())
        if key in _TEXT_KEYS and self.kind == "write":
            return
        if key not in _PLACE_KEYS and not _MAY_NAME_A_PLACE.search(text):
            return
        if path := path_of_file_url(text.strip()):
            self._path(path)
        elif _WHOLE_URL.fullmatch(text):
            note_urls(text, self.found)
            if key in _PATH_KEYS and "/../" in text:
                self._path(text)
        elif self._is_path(key, text):
            self._path(text)
        else:
            self._hosts(key, text)

    def _hosts(self, key: str, text: str) -> None:
        if key in _HOST_KEYS or (key in _URL_KEYS and "://" not in text):
            note_host(text.strip().partition("/")[0], self.found)
        elif self.kind != "write":
            note_urls(text, self.found)

    def _is_path(self, key: str, text: str) -> bool:
        if key in _PATH_KEYS or (key in _FILE_TOOL_KEYS and self.kind in ("read", "write")):
            return True
        return is_rooted(_HOME_VARIABLE.sub("~", text)) and _is_no_prose(key, text)

    def _path(self, text: str) -> None:
        if text:
            self.found.spend(0, chars=len(self.cwd))
            path = resolve(_HOME_VARIABLE.sub("~", text), self.cwd, self.home)
            self.found.paths[path] = None
            if self.writes:
                self.found.writes[path] = None


@functools.lru_cache(limits.REMEMBERED_COMMANDS)
def _noun(key: str) -> str:
    """The last word of a key, in the singular: `path` for `filePaths`."""
    last = ["", *_KEY_WORDS.findall(key)][-1].lower()
    return re.sub("ies$", "y", last).removesuffix("s")


@functools.lru_cache(limits.REMEMBERED_COMMANDS)
def _may_write(name: str, kind: ToolKind) -> bool:
    """A tool of no known kind may, unless its name says that it only reads."""
    if kind in ("mcp", "other"):
        words = {word.lower() for word in _KEY_WORDS.findall(name)}
        return bool(words & _WRITING_VERBS) or not words & _READING_VERBS
    return kind == "write"


def _is_no_prose(key: str, text: str) -> bool:
    """A path may hold spaces, but what begins like a comment, or runs over lines, is none."""
    if "\n" in text.rstrip() or text.startswith(("/* ", "/** ", "// ")):
        return False
    return key not in _TEXT_KEYS or " " not in text
