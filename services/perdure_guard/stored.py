"""What the guard keeps about itself: its settings, its name and its redaction key."""

import os
import secrets
import socket
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import ValidationError

from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal
from perdure_guard.home import GuardHome

Stored = TypeVar("Stored", bound=Contract)
Stamp = tuple[int, ...] | None


class GuardSettings(Contract):
    version: Literal[1] = 1
    rules_file: str | None = None


def read(model: type[Stored], path: str) -> Stored | None:
    try:
        return model.model_validate_json(Path(path).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        fault = f"{path} is damaged, or from a newer perdure. Restore it, upgrade, or delete it."
        raise Refusal(Code.INVALID, fault) from None


def stamp(path: str) -> Stamp:
    """It changes whenever the file does."""
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def redaction_key(home: GuardHome) -> str:
    return _made_once(home, home.redaction_key, secrets.token_hex(32))


def machine_name(home: GuardHome) -> str:
    """A laptop's host name changes with its network, and sessions' ids must not."""
    return _made_once(home, home.machine_name, socket.gethostname())


def _made_once(home: GuardHome, path: str, text: str) -> str:
    if not Path(path).exists():
        home.write(path, text.encode(), replace=False)
    return Path(path).read_text("utf-8").strip()
