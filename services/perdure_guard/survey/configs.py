"""What is risky in agents' settings. A finding names the place, and never quotes a value."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from perdure_contracts import limits, saved
from perdure_contracts.machines import ConfigFinding, fitted
from perdure_contracts.problems import Refusal
from perdure_gate.redaction import Redactor
from perdure_guard.install.documents import Document
from perdure_guard.survey.pinning import is_unpinned

_Keys = tuple[str, ...]
_Kind = Literal["plaintext-secret", "unpinned-server", "permissions-off", "unreadable"]

_ANY_COMMAND = ("*", "Bash", "Bash(*)", "Bash(:*)", "Shell(*)", "run_shell_command")
_SWITCHED_OFF: dict[str, dict[str, tuple[object, ...]]] = {
    "claude-code": {
        "permissions.defaultMode": ("bypassPermissions",),
        "permissions.allow": _ANY_COMMAND,
        "enableAllProjectMcpServers": (True,),
        "disableAllHooks": (True,),
    },
    "codex": {
        "*approval_policy": ("never",),
        "*sandbox_mode": ("danger-full-access",),
        "features.hooks": (False,),
    },
    "gemini": {
        "tools.autoAccept": (True,),
        "tools.allowed": _ANY_COMMAND,
        "mcpServers.*.trust": (True,),
        "hooksConfig.enabled": (False,),
    },
    "cursor": {"permissions.allow": _ANY_COMMAND, "approvalMode": ("unrestricted",)},
    "hermes": {"approvals.mode": ("off", False)},
    "openclaw": {"tools.exec.ask": ("off",)},
    "vscode": {"chat.tools.autoApprove": (True,), "chat.tools.global.autoApprove": (True,)},
    "opencode": {"permission": ("allow",), "permission.bash": ("allow",)},
}
"""By client and by setting, the values with which it stops asking, or runs no hook."""

_SERVER_TABLES = {"mcpServers", "mcp_servers", "servers", "mcp"}
_VARIABLE_TABLES = {"env", "environment", "headers", "http_headers"}
_SECRET_NAME = re.compile(
    r"(^|[_-])(api_?key|key|token|secret|password|passwd|pat|authorization)$", re.IGNORECASE
)
_NO_SECRET = re.compile(r"[./~]|[A-Za-z]:\\|(?i:your|true$|false$)|<.*>$|.{0,7}$")
"""A path, a blank to fill in, or too short."""
_REFERENCE = re.compile(r"\$\{[^}]*\}|\{(env|file):[^}]*\}|(^|(?<=[ =:]))(\$\w+$|%\w+%|op://.*)")
_PERSONAL = {"email", "phone", "card_number", "iban", "us_ssn", "too_large"}
_USERS_WORDS = "history"
"""Under this key a client keeps prompts, which are no settings."""
_NAMED = re.compile(r"(--?[\w-]+|[A-Z][A-Z0-9_]*)=|([A-Z][\w-]*): ")


def findings_in(client: str, path: Path) -> list[ConfigFinding]:
    redactor = Redactor(os.urandom(32).hex())
    file = f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)

    def finding(kind: _Kind, name: str, keys: _Keys) -> ConfigFinding:
        # A key, or a file's name, may hold a secret too.
        shown = (fitted(redactor.text(text).value) for text in (file, name, ".".join(keys)))
        fields = dict(zip(("file", "name", "where"), shown, strict=True))
        return ConfigFinding(kind=kind, client=client, **fields)

    try:
        found = dict.fromkeys(_walk(client, _read(path), (), redactor))
    except (Refusal, OSError, ValueError, RecursionError):
        return [finding("unreadable", path.name, ())]
    return [finding(*each) for each in found]


def _read(path: Path) -> Any:
    content = saved.read_file(path, limits.SCAN_FILE_BYTES)
    try:
        return json.loads(content)  # Most are plain JSON, and this is far quicker.
    except ValueError:
        settings = Document(path, content).get(())
        return settings.unwrap() if hasattr(settings, "unwrap") else settings


def _walk(
    client: str, value: Any, keys: _Keys, redactor: Redactor, before: object = None
) -> Iterator[tuple[_Kind, str, _Keys]]:
    """`before` is the item before this one, in a list."""
    if isinstance(value, Mapping):
        if keys[-2:-1] and keys[-2] in _SERVER_TABLES and is_unpinned(_command_of(value)):
            yield "unpinned-server", keys[-1], keys[:-1]
        for key, item in value.items():
            if key != _USERS_WORDS or keys[:1] != ("projects",):
                yield from _walk(client, item, (*keys, str(key)), redactor)
    elif isinstance(value, list):
        for earlier, item in zip([None, *value], value, strict=False):
            yield from _walk(client, item, keys, redactor, earlier)
    elif keys and _is_switched_off(client, ".".join(keys), value):
        yield "permissions-off", keys[-1], keys[:-1]
    elif keys and isinstance(value, str):
        yield from _secret_in(_REFERENCE.sub("", value), keys, before, redactor)


def _secret_in(
    text: str, keys: _Keys, before: object, redactor: Redactor
) -> Iterator[tuple[_Kind, str, _Keys]]:
    name, where = keys[-1], keys[:-1]
    is_variable = bool(where) and where[-1] in _VARIABLE_TABLES
    if name in ("args", "command"):
        if named := _NAMED.match(text):
            name, where, text, is_variable = named[1] or named[2], keys, text[named.end() :], True
        elif isinstance(before, str) and re.fullmatch(r"--\w[\w-]*", before) and text[:1] != "-":
            name, where, is_variable = before, keys, True
    kinds = redactor.value({name.lstrip("-"): text}).findings
    is_named_so = is_variable and _SECRET_NAME.search(name) and "PUBLIC" not in name.upper()
    if set(kinds) - _PERSONAL or (is_named_so and not _NO_SECRET.match(text.strip())):
        yield "plaintext-secret", name, where


def _is_switched_off(client: str, setting: str, value: object) -> bool:
    return any(
        fnmatchcase(setting, pattern) and value in values
        for pattern, values in _SWITCHED_OFF.get(client, {}).items()
    )


def _command_of(server: Mapping[str, Any]) -> list[str]:
    command, args = server.get("command"), server.get("args")
    if isinstance(command, str):
        command = [command] if args else command.split()
    parts = (part for part in (command, args) if isinstance(part, list))
    return [str(word) for part in parts for word in part]
