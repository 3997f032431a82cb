"""Installing and uninstalling. A client whose settings cannot be read is left as it was."""

import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from perdure_contracts.names import suggest
from perdure_contracts.problems import Code, Refusal
from perdure_gate.redaction import Redactor
from perdure_guard import control
from perdure_guard.clients import CLIENTS
from perdure_guard.home import GuardHome
from perdure_guard.install import launchers, login
from perdure_guard.install.plan import Change, Installation
from perdure_guard.install.sites import Site, site_of

_OURSELVES = "guard"


def install(home: GuardHome, clients: list[str], dry_run: bool) -> dict[str, Any]:
    if not (clients := _known(clients) or found(home)):
        fault = f"No coding client was found. Name yours, from: {', '.join(CLIENTS)}."
        raise Refusal(Code.NOT_FOUND, fault)
    installation = Installation(home, dry_run=dry_run)
    sites = {_OURSELVES: own_site(home)} | {name: site_of(name, home) for name in clients}
    if not dry_run:
        home.create()
    report = _carry_out(installation, installation.wiring, sites, dry_run)
    if not dry_run:
        installation.state.clients = sorted({*installation.state.clients, *report["clients"]})
        installation.save()
        report["status"] = control.start(home)
    steps = (sites[name].next_step for name in report["clients"])
    return report | {"next_steps": [step for step in steps if step]}


def uninstall(home: GuardHome, clients: list[str], dry_run: bool) -> dict[str, Any]:
    installation = Installation(home, dry_run=dry_run)
    wired = installation.state.clients
    sites = {name: site_of(name, home) for name in _known(clients) or wired or found(home)}
    if not dry_run:
        home.create()
    report = _carry_out(installation, installation.unwiring, sites, dry_run)
    left = [name for name in wired if name not in report["clients"]]
    if not left and not report["faults"]:
        own = _carry_out(installation, installation.unwiring, {_OURSELVES: own_site(home)}, dry_run)
        report = {key: report[key] + own[key] for key in report}
    if not dry_run:
        installation.state.clients = left
        installation.save()
        if not left and (wired or not clients):
            control.stop(home)
    return report


def found(home: GuardHome) -> list[str]:
    """The clients that are on this machine."""
    sites = {name: site_of(name, home) for name in CLIENTS}
    return [
        name
        for name, site in sites.items()
        if any(map(os.path.exists, site.signs)) or any(map(shutil.which, site.programs))
    ]


def own_site(home: GuardHome) -> Site:
    return Site((), (), {}, launchers.scripts(home) | login.files(home))


def _known(clients: list[str]) -> list[str]:
    for name in clients:
        if name not in CLIENTS:
            raise Refusal(Code.INVALID, f"There is no client {name!r}. {suggest(name, CLIENTS)}")
    return clients


def _carry_out(
    installation: Installation,
    plan: Callable[[Site], Iterator[Change]],
    sites: dict[str, Site],
    dry_run: bool,
) -> dict[str, Any]:
    report: dict[str, Any] = {"clients": [], "changes": [], "faults": []}
    redactor = Redactor(os.urandom(32).hex())
    for name, site in sites.items():
        try:
            changes = list(plan(site))
            if not dry_run:
                installation.apply(changes)
        except (Refusal, OSError) as error:
            report["faults"].append(f"{name}: {error}")
            continue
        if name != _OURSELVES:
            report["clients"].append(name)
        for change in changes:
            if change.before != change.after:
                diff = redactor.text(change.diff()).value if change.path in site.settings else ""
                shown = {
                    "client": name,
                    "path": str(change.path),
                    "action": change.verb,
                    "diff": diff,
                }
                report["changes"].append(shown)
    return report
