"""AI tools that are installed or running. Of a process, nothing is kept but which tool it is."""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from perdure_contracts.machines import ShadowTool
from perdure_guard.clients import CLIENTS
from perdure_guard.home import GuardHome
from perdure_guard.install.sites import site_of
from perdure_guard.install.verbs import found


class _Signs(NamedTuple):
    programs: tuple[str, ...]
    paths: tuple[str, ...] = ()
    """Patterns, in the user's home."""


APP_DATA = (".config", "Library/Application Support", "AppData/Roaming")
_EXTENSIONS = ".vscode*/extensions"

# Those that have no hook. A program whose name others share, such as `goose`, goes by its folder.
_OTHERS = {
    "aider": _Signs(("aider",), (".aider", ".aider.conf.yml")),
    "amp": _Signs((), (".config/amp",)),
    "chatgpt": _Signs(("ChatGPT",), ("Library/Application Support/com.openai.chat",)),
    "claude-desktop": _Signs(("Claude", "claude-desktop"), tuple(f"{d}/Claude" for d in APP_DATA)),
    "cline": _Signs(("cline",), (".cline", f"{_EXTENSIONS}/saoudrizwan.claude-dev-*")),
    "continue": _Signs((), (".continue",)),
    "copilot-in-vscode": _Signs((), (f"{_EXTENSIONS}/github.copilot-*",)),
    "crush": _Signs((), (".config/crush",)),
    "goose": _Signs((), (".config/goose",)),
    "kiro": _Signs(("kiro", "kiro-cli"), (".kiro",)),
    "lm-studio": _Signs(("lm-studio", "LM Studio"), (".lmstudio",)),
    "ollama": _Signs(("ollama",), (".ollama",)),
    "opencode": _Signs(("opencode",), (".config/opencode",)),
    "qwen-code": _Signs(("qwen",), (".qwen",)),
    "roo-code": _Signs((), (f"{_EXTENSIONS}/rooveterinaryinc.roo-cline-*",)),
    "windsurf": _Signs(("windsurf", "Windsurf"), (".codeium/windsurf",)),
}
_INTERPRETER = re.compile(r"node|nodejs|bun|deno|[Pp]ython[0-9.]*|MainThread|node-MainThread")
_PACKAGES = {
    "@anthropic-ai/claude-code": "claude-code",
    "@openai/codex": "codex",
    "@google/gemini-cli": "gemini",
    "@github/copilot": "copilot",
    "@qwen-code/qwen-code": "qwen-code",
    "openclaw": "openclaw",
}


def unwired(
    home: GuardHome, wired: Collection[str], processes: Iterable[psutil.Process]
) -> list[ShadowTool]:
    installed = {*found(home), *(name for name, signs in _OTHERS.items() if _is_here(signs))}
    running = _tools_among(home, processes)
    return [
        ShadowTool(
            name=name,
            installed=name in installed,
            running=name in running,
            can_be_wired=name in CLIENTS,
        )
        for name in sorted((installed | running) - set(wired))
    ]


def own_processes() -> Iterator[psutil.Process]:
    """This user's. Of any other, only the owner is read."""
    user = psutil.Process().username()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.username() == user:
                yield process


def _is_here(signs: _Signs) -> bool:
    # Where file names have no case, `claude` on the PATH would pass for the desktop's `Claude`.
    programs = filter(str.islower, signs.programs)
    return any(map(shutil.which, programs)) or any(any(Path.home().glob(p)) for p in signs.paths)


def _tools_among(home: GuardHome, processes: Iterable[psutil.Process]) -> set[str]:
    programs = {program: name for name, signs in _OTHERS.items() for program in signs.programs}
    for name in CLIENTS:
        for program in site_of(name, home).programs:
            programs[program] = name
            programs.setdefault(program.capitalize(), name)
    tools = set()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            tools.add(_tool_of(process, programs))
    return tools - {""}


def _tool_of(process: psutil.Process, programs: dict[str, str]) -> str:
    """By its program, or an interpreter's script. `vim claude` is neither."""
    program = process.name().removesuffix(".exe")
    if not _INTERPRETER.fullmatch(program):
        return programs.get(program, "")
    script = next((word for word in process.cmdline()[1:] if not word.startswith("-")), "")
    script = script.replace(os.sep, "/")
    packaged = (name for each, name in _PACKAGES.items() if f"/node_modules/{each}/" in script)
    return next(packaged, programs.get(script.rpartition("/")[2], ""))
