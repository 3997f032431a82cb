"""Whether Cursor is in its Allowlist mode. In Auto-review it runs a call that a hook asks about.

No payload names the mode, or says whether the editor or the CLI sent it. So the mode is known only
if each of the two that has settings here says Allowlist in so many words.
"""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_EDITOR_KEY = (
    "src.vs.platform.reactivestorage.browser.reactiveStorageServiceImpl"
    ".persistentStorage.applicationUser"
)
_FAULTS = (OSError, ValueError, LookupError, TypeError, AttributeError)


def has_hooks(events: Iterable[str]) -> bool:
    try:
        hooks = _json(Path.home() / ".cursor/hooks.json")["hooks"]
        return all("perdure-hook" in json.dumps(hooks[event]) for event in events)
    except _FAULTS:
        return False


def is_allowlist(project: str) -> bool:
    try:
        said = [_editor_is_allowlist(path) for path in _editor_stores() if path.exists()]
        if (settings := Path.home() / ".cursor/cli-config.json").exists():
            said.append(_json(settings)["approvalMode"] == "allowlist")
        for folder in (Path(project), *Path(project).parents):
            local = folder / ".cursor/cli.json"
            if local.exists() and _json(local).get("approvalMode", "allowlist") != "allowlist":
                return False
    except _FAULTS:
        return False
    return bool(said) and all(said)


def _editor_stores() -> set[Path]:
    folders = [Path.home() / ".config", Path.home() / "Library/Application Support"]
    folders += map(Path, filter(None, map(os.environ.get, ("XDG_CONFIG_HOME", "APPDATA"))))
    return {folder / "Cursor/User/globalStorage/state.vscdb" for folder in folders}


def _editor_is_allowlist(store: Path) -> bool:
    import sqlite3

    try:
        address = f"{store.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0.1)) as database:
            query = database.execute("SELECT value FROM ItemTable WHERE key = ?", [_EDITOR_KEY])
            modes = json.loads(query.fetchone()[0])["composerState"]["modes4"]
    except sqlite3.Error:
        return False
    [agent] = (mode for mode in modes if mode["id"] == "agent")
    return agent["fullAutoRun"] is False and agent["smartModeAutoRun"] is False


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
