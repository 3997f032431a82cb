"""The guard's lines in `perdure doctor`. It claims no protection that it has not seen in place."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from perdure_contracts.problems import Refusal
from perdure_guard import control
from perdure_guard.browser import pairing
from perdure_guard.home import GuardHome
from perdure_guard.install import codex_trust, launchers
from perdure_guard.install.documents import Document, content_of
from perdure_guard.install.plan import Installation
from perdure_guard.install.sites import Site, site_of
from perdure_guard.survey import lookout

_SWITCHES: dict[str, tuple[list[str], bool]] = {
    "claude-code": (["disableAllHooks"], True),
    "gemini": (["hooksConfig", "enabled"], False),
    "openclaw": (["plugins", "enabled"], False),
}
"""The setting, and its value, with which a client runs no hook at all."""


class Finding(NamedTuple):
    name: str
    grade: Literal["ok", "absent", "failed"]
    detail: str
    fix: str = ""


def doctor(home: GuardHome) -> list[Finding]:
    quiet = (
        Finding("inline enforcement", "failed", f"quiet: {lookout.explain(each)}", each.fix)
        for each in lookout.quiet_clients(home)
    )
    return [*_daemon(home), *wiring(home), *_extension(home), *quiet]


def wiring(home: GuardHome) -> list[Finding]:
    """One for each client that was installed."""
    installation = Installation(home, dry_run=True)
    return [_client(home, installation, name) for name in installation.state.clients]


def _daemon(home: GuardHome) -> Iterator[Finding]:
    status = control.status(home)
    if not status["running"]:
        fix = f"The next hook starts it, as does `perdure guard start`. Its log is {home.log}."
        yield Finding("guard", "absent", "not running", fix)
        return
    yield Finding("guard", "ok", f"running, and fails {status['failure_mode']}")
    if fault := status.get("rules_fault"):
        fix = "Correct the file. Until then the last good rules apply, if there are any."
        yield Finding("guard's rules", "failed", fault, fix)
    elif status["rules"]:
        yield Finding("guard's rules", "ok", f"{status['rules']} in force")
    else:
        then = "rules apply" if status["workspace"] else "guard start --rules"
        file = shlex.quote(os.path.join(home.root, "rules.yaml"))
        fix = f"Run `perdure rules init {file}`, and `perdure {then} {file}`."
        yield Finding("guard's rules", "absent", "none, so every call is allowed", fix)
    if fault := status["record_fault"]:
        yield Finding("guard's record", "failed", fault, f"See {home.log}.")
    for each in (faults := status.get("workspace_faults", ())):
        yield Finding("guard's workspace", "failed", each["detail"], each["fix"])
    if status["workspace"] and not faults:
        yield Finding("guard's workspace", "ok", f"{status['workspace']}, as {status['machine']}")


def _extension(home: GuardHome) -> Iterator[Finding]:
    if not pairing.origin(home):
        return
    if fault := pairing.fault(home):
        fix = "Run `perdure guard pair`, and reload the extension in the browser."
        yield Finding("browser extension", "failed", fault, fix)
    else:
        yield Finding("browser extension", "ok", "paired. Only the browser knows if it is loaded")


def _client(home: GuardHome, installation: Installation, name: str) -> Finding:
    site, again = site_of(name, home), f"Run `perdure guard install {name}`."
    hooks = next(iter(site.settings))
    try:
        stale = [each.path for each in installation.wiring(site) if each.before != each.after]
        if not os.access(launchers.hook_path(home), os.X_OK):
            return Finding(name, "failed", f"{launchers.hook_path(home)} cannot be run", again)
        if stale:
            grade: Literal["failed", "absent"] = "failed" if hooks in stale else "absent"
            return Finding(name, grade, f"not wholly wired in {stale[0]}", again)
        return _switched_off(name, site, hooks) or Finding(name, "ok", f"wired in {hooks}")
    except (Refusal, OSError) as error:
        return Finding(name, "failed", str(error), again)


def _switched_off(name: str, site: Site, hooks: Path) -> Finding | None:
    if name == "codex" and (events := codex_trust.unapproved(hooks)):
        detail = f"installed, but not approved in Codex, which skips it: {', '.join(events)}"
        return Finding(name, "failed", detail, site.next_step)
    if name in _SWITCHES:
        location, off = _SWITCHES[name]
        if Document(hooks, content_of(hooks)).get(location) is off:
            detail = f"installed, but switched off by {'.'.join(location)}"
            return Finding(name, "failed", detail, f"Take that setting out of {hooks}.")
    return None
