"""A server's program on disk, and the check that it will do."""

import os
import re
import subprocess
from pathlib import Path

from perdure_cli.servers.catalogue import Server
from perdure_contracts import limits
from perdure_contracts.base import Contract


class Unusable(Exception):
    """Says why a program, or a source of one, is of no use."""


class Binary(Contract):
    path: Path
    version: str
    env: dict[str, str]
    """What it needs to find its libraries."""


def examine(server: Server, path: Path, env: dict[str, str] | None = None) -> Binary:
    """Run the program to learn its version. Raises Unusable unless it is whole and new enough."""
    path = path.resolve()
    env = env or {}
    version = _version(path, env)
    if tuple(map(int, version.split("."))) < server.oldest:
        raise Unusable(f"{path} is version {version}, which is too old")
    for name in server.companions:
        if not path.with_name(name).is_file():
            raise Unusable(f"{path} has no {name} beside it")
    return Binary(path=path, version=version, env=env)


def _version(path: Path, env: dict[str, str]) -> str:
    try:
        answer = subprocess.run(
            [path, "--version"],
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=limits.PROCESS_START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unusable(f"{path} does not run: {error}") from None
    if answer.returncode or not (match := re.search(r"\d+(\.\d+)*", answer.stdout)):
        said = answer.stderr.strip() or f"exit status {answer.returncode}"
        raise Unusable(f"{path} does not tell its version: {said}")
    return match[0]
