"""Where each client keeps its settings, and what the guard puts there.

Only the user's own settings are touched. A project's are often committed, and a path of this
machine has no place in them.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from perdure_contracts import limits
from perdure_guard.clients import CLIENTS
from perdure_guard.home import GuardHome
from perdure_guard.install import launchers
from perdure_guard.install.edits import Allowed, Default, Edit, Entry, Key
from perdure_guard.install.servers import EACH, Servers

_SECONDS = limits.HOOK_TIMEOUT_SECONDS
_CODEX_END_SECONDS = 3  # The most that it allows.
_SAFELY = "/safely\nThis session is now restricted to safe tools, such as reading files.\n"
_SAFELY_HELP = "Restrict this session to safe tools, for good"


@dataclass
class Site:
    programs: tuple[str, ...]
    signs: tuple[Path, ...]
    """The client is here if one of these is, or one of its programs."""
    settings: dict[Path, list[Edit]]
    """The first file is the one that makes the client ask the guard."""
    files: dict[Path, str] = field(default_factory=dict)
    """Those that are ours alone."""
    next_step: str = ""


def site_of(client: str, home: GuardHome) -> Site:
    return _SITES[client](home)


def _claude_code(home: GuardHome) -> Site:
    folder = _folder("CLAUDE_CONFIG_DIR", ".claude")
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    servers = [["mcpServers"], ["projects", EACH, "mcpServers"]]
    return Site(
        ("claude",),
        (folder, state),
        {
            folder / "settings.json": _grouped(home, "claude-code", ["hooks"], "*"),
            state: [Servers(location, "claude-code", home) for location in servers],
        },
        {folder / "commands/safely.md": f"---\ndescription: {_SAFELY_HELP}\n---\n{_SAFELY}"},
    )


def _cursor(home: GuardHome) -> Site:
    folder = Path.home() / ".cursor"
    hooks = [
        Entry(["hooks", event], {"command": command, "timeout": _SECONDS})
        for event, command in _commands(home, "cursor").items()
    ]
    return Site(
        ("cursor", "cursor-agent"),
        (folder,),
        {
            folder / "hooks.json": [Default(["version"], 1), *hooks],
            folder / "mcp.json": [Servers(["mcpServers"], "cursor", home)],
        },
        {folder / "commands/safely.md": _SAFELY},
    )


def _codex(home: GuardHome) -> Site:
    folder = _folder("CODEX_HOME", ".codex")
    hooks = _grouped(home, "codex", ["hooks"], None, SessionEnd=_CODEX_END_SECONDS)
    return Site(
        ("codex",),
        (folder,),
        {
            folder / "hooks.json": hooks,
            folder / "config.toml": [Servers(["mcp_servers"], "codex", home)],
        },
        next_step="Codex skips a hook until you approve it: start Codex, and do so under /hooks.",
    )


def _copilot(home: GuardHome) -> Site:
    folder = _folder("COPILOT_HOME", ".copilot")
    shell, call = ("powershell", "& ") if sys.platform == "win32" else ("bash", "")
    hooks = [
        Entry(["hooks", event], {"type": "command", shell: call + command, "timeoutSec": _SECONDS})
        for event, command in _commands(home, "copilot").items()
    ]
    return Site(
        ("copilot",),
        (folder,),
        {
            folder / "hooks/perdure.json": [Default(["version"], 1), *hooks],
            folder / "mcp-config.json": [Servers(["mcpServers"], "copilot", home)],
        },
    )


def _antigravity(home: GuardHome) -> Site:
    folder = Path.home() / ".gemini"
    return Site(
        ("agy", "antigravity"),
        tuple(folder / f"antigravity{suffix}" for suffix in ("", "-cli", "-ide")),
        {
            folder / "config/hooks.json": _grouped(home, "antigravity", ["perdure"], "*"),
            folder / "config/mcp_config.json": [Servers(["mcpServers"], "antigravity", home)],
        },
    )


def _devin(home: GuardHome) -> Site:
    folder = Path.home() / ".config/devin"
    return Site(
        ("devin",),
        (folder,),
        {
            folder / "config.json": _grouped(home, "devin", ["hooks"], ""),
            folder / "mcp_config.json": [Servers(["mcpServers"], "devin", home)],
        },
    )


def _gemini(home: GuardHome) -> Site:
    folder = _folder("GEMINI_CLI_HOME", "") / ".gemini"
    hooks = _grouped(home, "gemini", ["hooks"], None, timeout=_SECONDS * 1000)
    command = f"description = {json.dumps(_SAFELY_HELP)}\nprompt = {json.dumps(_SAFELY)}\n"
    return Site(
        ("gemini",),
        (folder / "settings.json",),
        {folder / "settings.json": [*hooks, Servers(["mcpServers"], "gemini", home)]},
        {folder / "commands/safely.toml": command},
    )


def _hermes(home: GuardHome) -> Site:
    folder = _folder("HERMES_HOME", ".hermes")
    edits: list[Edit] = [
        Entry(["plugins", "enabled"], "perdure"),
        Servers(["mcp_servers"], "hermes", home),
    ]
    files = _plugin(home, "hermes", folder / "plugins/perdure")
    return Site(("hermes",), (folder,), {folder / "config.yaml": edits}, files)


def _openclaw(home: GuardHome) -> Site:
    folder = _folder("OPENCLAW_STATE_DIR", ".openclaw")
    plugin = folder / "extensions/perdure"
    entry = {"enabled": True, "hooks": {"allowConversationAccess": True}}
    edits: list[Edit] = [
        Key(["plugins", "entries", "perdure"], entry),
        Entry(["plugins", "load", "paths"], str(plugin)),
        Allowed(["plugins", "allow"], "perdure"),
        Servers(["mcp", "servers"], "openclaw", home),
    ]
    return Site(
        ("openclaw",),
        (folder,),
        {folder / "openclaw.json": edits},
        _plugin(home, "openclaw", plugin),
        next_step="Restart OpenClaw's gateway, so that it loads the plugin.",
    )


_SITES: dict[str, Callable[[GuardHome], Site]] = {
    "claude-code": _claude_code,
    "cursor": _cursor,
    "codex": _codex,
    "copilot": _copilot,
    "antigravity": _antigravity,
    "devin": _devin,
    "gemini": _gemini,
    "hermes": _hermes,
    "openclaw": _openclaw,
}


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser().absolute()


def _commands(home: GuardHome, client: str) -> dict[str, str]:
    return {event: launchers.hook_command(home, client, event) for event in CLIENTS[client].events}


def _grouped(
    home: GuardHome,
    client: str,
    location: list[str],
    every_tool: str | None,
    timeout: int = _SECONDS,
    **timeouts: int,
) -> list[Edit]:
    """`every_tool` is the client's matcher for all tools, if it needs one."""
    edits: list[Edit] = []
    for event, command in _commands(home, client).items():
        hook = {"type": "command", "command": command, "timeout": timeouts.get(event, timeout)}
        group: dict[str, Any] = {"hooks": [hook]}
        if every_tool is not None and "Tool" in event:
            group = {"matcher": every_tool} | group
        edits.append(Entry([*location, event], group))
    return edits


def _plugin(home: GuardHome, client: str, folder: Path) -> dict[Path, str]:
    source = resources.files("perdure_guard.install") / "plugins" / client
    files = {
        folder / each.name: each.read_text("utf-8") for each in source.iterdir() if each.is_file()
    }
    guard = {
        "version": 1,
        "hook": str(launchers.hook_path(home)),
        "closed_mark": home.closed_mark,
        "seconds": _SECONDS,
    }
    return files | {folder / "guard.json": json.dumps(guard, indent=2) + "\n"}
