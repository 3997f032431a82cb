"""What every adapter says of its client. The defaults are the dialect that most of them copied."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from perdure_guard.clients import payloads
from perdure_guard.clients.payloads import text

Moment = Literal["call", "result", "failure", "prompt", "start", "end", "other"]
Kind = Literal["shell", "read", "write", "fetch", "mcp", "other"]

_COMMON_NAME: dict[Kind, str] = {
    "shell": "command",
    "read": "file_path",
    "write": "file_path",
    "fetch": "url",
}
_DRIVE = re.compile(r"/?[A-Za-z]:[\\/]")


class Shape(NamedTuple):
    """Of one of a client's own tools."""

    kind: Kind
    subject: str = ""
    """The argument that rules also get as `command`, `file_path` or `url`."""
    folder: str = ""
    """The argument that says where it runs."""
    typed: bool = False
    """Whether its command is typed into a program that is already running."""
    also: tuple[str, ...] = ()
    """The other arguments by which text is typed."""
    optional: bool = False
    """Whether it starts a command, but can also be called without one."""


@dataclass
class Sighting:
    """What one payload says, in the same words for every client."""

    moment: Moment
    event: str
    payload: dict[str, Any] = field(default_factory=dict)
    session: str = ""
    call_id: str = ""
    cwd: str = ""
    tool: str = ""
    server: str = ""
    shape: Shape = Shape("other")  # noqa: RUF009
    given: dict[str, Any] = field(default_factory=dict)
    """The arguments as the client has them."""
    result: Any = None
    prompt: str = ""
    transcript: str = ""
    """The file in which the prompts are, if no event brings them."""

    @property
    def args(self) -> dict[str, Any]:
        args, (kind, subject, folder, _, also, _) = dict(self.given), self.shape
        if subject and subject in args:
            value = args[subject]
            is_path = kind in ("read", "write") and isinstance(value, str)
            args[_COMMON_NAME[kind]] = _posix(value) if is_path else value
        if typed := [text(args, key) for key in also if key in args]:
            args["command"] = "\n".join([text(args, subject), *typed])
        if folder and text(args, folder):
            args[folder] = self.cwd
        return args

    def place(self, project: str) -> None:
        """Settles `cwd`. `project` is for a payload that names no folder."""
        self.cwd = _posix(self.cwd or project)
        folder = self.shape.folder and text(self.given, self.shape.folder)
        if folder.startswith("~"):
            self.cwd = folder
        elif folder:
            self.cwd = posixpath.normpath(posixpath.join(self.cwd, _posix(folder)))

    def as_mcp(self, server: str, tool: str) -> None:
        self.shape, self.server, self.tool = Shape("mcp"), server, tool


class Prompt(NamedTuple):
    text: str
    at: int
    """In microseconds since the epoch. 0 if that is not known."""


class Answer(NamedTuple):
    out: dict[str, Any] | None = None
    status: int = 0
    error: str = ""

    def encode(self) -> bytes:
        """For `perdure_guard.hook.finish`. The JSON is ASCII, which every locale reads alike."""
        out = b"" if self.out is None else payloads.dumps(self.out).encode() + b"\n"
        return b"%d\0%b\0%b" % (self.status, out, self.error.encode(errors="replace"))


def refusal(out: dict[str, Any], reason: str) -> Answer:
    """Said three ways, since a line from the user's shell profile spoils the JSON."""
    return Answer(out, 2, reason + "\n")


def specific(event: str, **fields: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def permission(decision: str, reason: str) -> dict[str, Any]:
    return specific("PreToolUse", permissionDecision=decision, permissionDecisionReason=reason)


class Client:
    name: ClassVar[str]
    events: ClassVar[Mapping[str, Moment]] = {
        "PreToolUse": "call",
        "PostToolUse": "result",
        "UserPromptSubmit": "prompt",
        "SessionStart": "start",
        "SessionEnd": "end",
    }
    """Those that `perdure guard install` registers."""
    tools: ClassVar[Mapping[str, Shape]]
    mcp_name: ClassVar[str] = r"mcp__(.+?)__(.+)"
    """Of an MCP server's tool, with a group for each."""
    project_variable: ClassVar[str] = ""
    runs_hooks_in_project: ClassVar[bool] = True
    asks_about_paths: ClassVar[bool] = False
    """Whether a shell command needs approval for each path outside the project, a program's too."""

    # From the client

    def read(self, payload: dict[str, Any], event: str) -> Sighting:
        """`event` is from the command line, and may be empty."""
        seen = self.sighting(payload, text(payload, "hook_event_name") or event)
        seen.session, seen.cwd = text(payload, "session_id"), text(payload, "cwd")
        seen.call_id, seen.prompt = text(payload, "tool_use_id"), text(payload, "prompt")
        seen.result = payloads.first(payload, "tool_response", "error")
        self.identify(seen, text(payload, "tool_name"), payload.get("tool_input"))
        return seen

    def prompt_in(self, line: object) -> Prompt | None:
        """For a line of `Sighting.transcript`."""
        return None

    def sighting(self, payload: dict[str, Any], event: str) -> Sighting:
        """A payload that names no event is taken for a call."""
        return Sighting(self.events.get(event, "other") if event else "call", event, payload)

    def identify(self, seen: Sighting, tool: str, given: Any) -> None:
        seen.tool, seen.given = tool, payloads.arguments(given)
        if shape := self.tools.get(tool):
            # Such a tool also polls and kills, which is no shell call.
            has_other_uses = shape.typed or shape.optional
            if not has_other_uses or seen.given.keys() & {shape.subject, *shape.also}:
                seen.shape = shape
        elif named := re.fullmatch(self.mcp_name, tool):
            seen.as_mcp(named[1], named[2])

    # To the client

    def no_objection(self, seen: Sighting) -> Answer:
        """It must leave the user's own permissions in force."""
        return Answer()

    def refuse(self, seen: Sighting, reason: str) -> Answer:
        return refusal(permission("deny", reason), reason)

    def can_prompt(self, seen: Sighting) -> bool:
        """Whether `prompt` is sure to stop the call until the user agrees."""
        return False

    def prompt(self, seen: Sighting, reason: str) -> Answer:
        return self.refuse(seen, reason)

    def rewrite(self, seen: Sighting, answer: Answer, given: dict[str, Any]) -> Answer:
        """`answer`, with other arguments if the client takes them. It must grant nothing more."""
        return answer

    def replace(self, seen: Sighting, result: Any) -> Answer | None:
        """Gives the agent a result of the same shape instead, if the client can."""
        return None

    def withhold(self, seen: Sighting, reason: str) -> Answer | None:
        return self.replace(seen, reason)


def merged(answer: Answer, more: dict[str, Any]) -> Answer:
    out = dict(answer.out or {})
    for key, value in more.items():
        out[key] = out[key] | value if key in out and isinstance(value, dict) else value
    return answer._replace(out=out)


def _posix(path: str) -> str:
    """`C:\\a` is `/C:/a` to rules."""
    return "/" + path.lstrip("/").replace("\\", "/") if _DRIVE.match(path) else path
