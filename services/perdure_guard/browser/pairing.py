"""Pairing: a copy of the extension with an id of its own, and the browsers' leave for it to call.

A browser derives an extension's id from the key in its manifest, and starts a native messaging
host only for the ids that the host's manifest lists. So there is no port and no token.
"""

import base64
import hashlib
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from perdure_contracts.problems import Code, Refusal
from perdure_guard.home import GuardHome

HOST_NAME = "perdure.guard"

_SOURCE = Path(__file__).with_name("extension")
# The folder of each browser's profiles, on Linux and on macOS.
_BROWSERS = {
    "google-chrome": "Google/Chrome",
    "chromium": "Chromium",
    "microsoft-edge": "Microsoft Edge",
    "BraveSoftware/Brave-Browser": "BraveSoftware/Brave-Browser",
    "vivaldi": "Vivaldi",
}
_ID_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")


def pair(home: GuardHome) -> dict[str, Any]:
    """Pairing again renews the files, and keeps the id."""
    if not (browsers := _browsers()):
        none = "No Chrome, Chromium, Edge, Brave or Vivaldi was found, on Linux or macOS."
        raise Refusal(Code.NOT_FOUND, f"{none} Start the browser once, and pair again.")
    home.create()
    folder, launcher = _folder(home), home.file("browser-host")
    manifest = json.loads((_SOURCE / "manifest.json").read_bytes()) | {"key": _key(home) or _new()}
    folder.mkdir(exist_ok=True)
    for file in _SOURCE.glob("*.js"):
        home.write(str(folder / file.name), file.read_bytes())
    home.write(str(folder / "manifest.json"), json.dumps(manifest, indent=2).encode())
    home.write(launcher, _launcher(home).encode(), mode=0o700)
    host = {
        "name": HOST_NAME,
        "description": "perdure's guard",
        "path": launcher,
        "type": "stdio",
        "allowed_origins": [origin(home)],
    }
    for browser in browsers:
        _host_file(browser).parent.mkdir(exist_ok=True)
        home.write(str(_host_file(browser)), json.dumps(host, indent=2).encode())
    return {"folder": str(folder), "origin": origin(home), "browsers": list(map(str, browsers))}


def unpair(home: GuardHome) -> bool:
    """Whether it was paired."""
    was_paired = origin(home) is not None
    for browser in _browsers():
        _host_file(browser).unlink(missing_ok=True)
    Path(home.file("browser-host")).unlink(missing_ok=True)
    if _folder(home).exists():
        shutil.rmtree(_folder(home))
    return was_paired


def fault(home: GuardHome) -> str | None:
    """What is wrong with the pairing, as far as files show."""
    if not any(_host_file(browser).exists() for browser in _browsers()):
        return "no browser knows the guard"
    if _read(Path(home.file("browser-host"))) != _launcher(home).encode():
        return "it starts another install of perdure"
    if any(_read(_folder(home) / each.name) != each.read_bytes() for each in _SOURCE.glob("*.js")):
        return "its files are from another release"
    return None


def origin(home: GuardHome) -> str | None:
    """The paired extension's."""
    if not (key := _key(home)):
        return None
    digest = hashlib.sha256(base64.b64decode(key)).hexdigest()
    return f"chrome-extension://{digest[:32].translate(_ID_LETTERS)}/"


def _folder(home: GuardHome) -> Path:
    return Path(home.file("extension"))


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def _key(home: GuardHome) -> str | None:
    try:
        key: str = json.loads(_read(_folder(home) / "manifest.json"))["key"]
        base64.b64decode(key)
    except (ValueError, LookupError, TypeError):
        return None
    return key


def _new() -> str:
    """The private half is thrown away, so that nobody can sign another extension with this id."""
    public = rsa.generate_private_key(public_exponent=65537, key_size=2048).public_key()
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    return base64.b64encode(public.public_bytes(*form)).decode()


def _launcher(home: GuardHome) -> str:
    return (
        "#!/bin/sh\n# Written by `perdure guard pair`.\n"
        f"export PERDURE_HOME={shlex.quote(home.root)}\n"
        f'exec {shlex.quote(sys.executable)} -E -P -m perdure_guard.browser "$@"\n'
    )


def _browsers() -> list[Path]:
    if sys.platform == "darwin":
        folders = [
            Path.home() / "Library/Application Support" / name for name in _BROWSERS.values()
        ]
    else:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        folders = [settings / name for name in _BROWSERS]
    return [folder for folder in folders if folder.is_dir()]


def _host_file(browser: Path) -> Path:
    return browser / "NativeMessagingHosts" / f"{HOST_NAME}.json"
