"""The scripts that clients' settings name.

They live in the guard's folder, so that the settings never change: Codex ties its approval to the
command's text. They also outlive the package, and then stand aside, so no agent is locked out.
"""

import importlib.metadata
import json
import shlex
import subprocess
import sys
from pathlib import Path

from perdure_guard import hook
from perdure_guard.clients import CLIENTS
from perdure_guard.clients.dialect import Sighting
from perdure_guard.home import GuardHome

_SUFFIX = ".cmd" if sys.platform == "win32" else ""
_RUN_HOOK = "from perdure_guard.hook import main; main()"
_NOTE = "Written by `perdure guard install`."


def hook_path(home: GuardHome) -> Path:
    return Path(home.file("bin", f"perdure-hook{_SUFFIX}"))


def wrapper_path(home: GuardHome) -> Path:
    return Path(home.file("bin", f"perdure{_SUFFIX}"))


def hook_command(home: GuardHome, client: str, event: str) -> str:
    words = [str(hook_path(home)), client, event]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def scripts(home: GuardHome) -> dict[Path, str]:
    write = _for_cmd if sys.platform == "win32" else _for_sh
    return dict(zip((hook_path(home), wrapper_path(home)), write(home), strict=True))


def _for_sh(home: GuardHome) -> tuple[str, str]:
    python, program = shlex.quote(sys.executable), shlex.quote(_program())
    head = (
        f"#!/bin/sh\n# {_NOTE}\nexport PERDURE_HOME={shlex.quote(home.root)}\n"
        f"[ -x {python} ] && [ -e {program} ] &&\n    exec {python} -E -P"
    )
    cases = "".join(f"    '{when}') echo '{said}' ;;\n" for when, said in _no_objections().items())
    return (
        f"{head} -c '{_RUN_HOOK}' \"$@\"\n"
        f'# perdure has been removed.\ncat >/dev/null\ncase "$1 $2" in\n{cases}esac\n',
        f'{head} -m perdure_cli "$@"\n'
        "# perdure has been removed.\n"
        'while [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n',
    )


def _for_cmd(home: GuardHome) -> tuple[str, str]:
    head = f'@echo off\nrem {_NOTE}\nsetlocal\nset "PERDURE_HOME={home.root}"\n'
    python = f'"{sys.executable}" -E -P'
    cases = "".join(
        f'if "%1 %2"=="{when}" echo {said}\n' for when, said in _no_objections().items()
    )
    return (
        f'{head}if not exist "{_program()}" goto removed\n{python} -c "{_RUN_HOOK}" %*\n'
        f"exit /b %errorlevel%\n:removed\n{cases}exit /b 0\n",
        f"{head}{python} -m perdure_cli %*\n",
    )


def _no_objections() -> dict[str, str]:
    """Those that are more than silence, by the hook's arguments."""
    answers = {
        f"{client.name} {event}": client.no_objection(Sighting(moment, event)).out
        for client in CLIENTS.values()
        for event, moment in client.events.items()
    }
    return {when: json.dumps(out) for when, out in answers.items() if out is not None}


def _program() -> str:
    """A file that an upgrade keeps and a removal takes, even that of an editable install."""
    for file in importlib.metadata.files("perdure") or ():
        if file.stem == "perdure-hook":
            return str(Path(str(file.locate())).resolve())
    return hook.__file__
