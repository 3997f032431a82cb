"""One look at the machine's agents: which are wired, which are not, and how they are set up."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from perdure_contracts import limits
from perdure_contracts.machines import Scan, WiredClient, fitted
from perdure_guard import doctor, stored
from perdure_guard.clients import CLIENTS
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.home import GuardHome
from perdure_guard.install.sites import site_of
from perdure_guard.survey import configs, lookout, shadow
from perdure_guard.survey.shadow import APP_DATA

_IN_HOME = {
    "cursor": (".cursor/cli-config.json",),
    "copilot": (".copilot/config.json",),
    "claude-desktop": tuple(f"{each}/Claude/claude_desktop_config.json" for each in APP_DATA),
    "vscode": tuple(f"{d}/Code/User/{f}.json" for d in APP_DATA for f in ("mcp", "settings")),
    "windsurf": (".codeium/windsurf/mcp_config.json",),
    "continue": (".continue/config.yaml", ".continue/config.json"),
    "kiro": (".kiro/settings/mcp.json",),
    "opencode": (".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"),
    "qwen-code": (".qwen/settings.json",),
}
"""Beside the files that `install` knows."""
_IN_PROJECT = {
    "claude-code": (".mcp.json", ".claude/settings.json", ".claude/settings.local.json"),
    "codex": (".codex/config.toml",),
    "cursor": (".cursor/mcp.json", ".cursor/cli.json"),
    "devin": (".devin/config.json", ".devin/mcp_config.json"),
    "gemini": (".gemini/settings.json",),
    "vscode": (".vscode/mcp.json", ".vscode/settings.json"),
}


def scan(home: GuardHome) -> dict[str, Any]:
    """For `perdure guard scan`. An enrolled daemon then scans too, and reports."""
    if (folder := Folder(home)).is_enrolled:
        home.write(folder.scan_mark, b"", sync=False)
    found = survey(home, [Path.cwd()], processes=may_scan_processes(home))
    quiet = [each.model_dump() for each in lookout.quiet_clients(home)]
    return found.model_dump() | {"quiet": quiet}


def may_scan_processes(home: GuardHome) -> bool:
    """An enrolment remembers a no, since a daemon has the environment of whatever started it."""
    enrolment = stored.read(Enrolment, Folder(home).enrolment)
    said = os.environ.get("PERDURE_SCAN_PROCESSES", "").lower()
    return said not in ("false", "0", "no", "off") and (not enrolment or enrolment.scans_processes)


def survey(home: GuardHome, projects: Sequence[Path], *, processes: bool) -> Scan:
    clients = [
        WiredClient(name=each.name, fault=fitted(each.detail), fix=fitted(each.fix))
        if each.grade != "ok"
        else WiredClient(name=each.name)
        for each in doctor.wiring(home)
    ]
    running = shadow.own_processes() if processes else ()
    files = {path: client for client, path in _files(home, projects) if os.path.isfile(path)}
    findings = [
        each for path, client in files.items() for each in configs.findings_in(client, path)
    ]
    return Scan(
        clients=clients,
        shadow=shadow.unwired(home, [client.name for client in clients], running),
        processes_scanned=processes,
        findings=findings[: limits.REPORT_FINDINGS],
        findings_left_out=max(0, len(findings) - limits.REPORT_FINDINGS),
    )


def _files(home: GuardHome, projects: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for client in CLIENTS:
        yield from ((client, path) for path in site_of(client, home).settings)
    for folder, table in [(Path.home(), _IN_HOME), *((p, _IN_PROJECT) for p in sorted(projects))]:
        yield from ((client, folder / name) for client, names in table.items() for name in names)
