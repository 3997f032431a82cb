"""The kernel layer: the same denials for C code and for child processes."""

import os
import stat
from collections.abc import Iterator

from perdure_sandbox import landlock, seccomp
from perdure_sandbox.call_rules import call_rules
from perdure_sandbox.file_rules import Cover, Plan
from perdure_sandbox.hosts import Hosts
from perdure_sandbox.landlock import DELETE, LIST, READ, WRITE, Access, Rule
from perdure_sandbox.runtime import DEVICES
from perdure_sandbox.view import View

_LOOK = READ | LIST


def restrict(view: View, plan: Plan, hosts: Hosts) -> None:
    for path, cover in plan.covers.items():
        if cover is Cover.MODE:
            real = view.real_path(path)
            os.chmod(real, stat.S_IMODE(os.stat(real).st_mode) & ~0o222)
    rules = [Rule(view.real_path(rule.path), rule.access) for rule in plan.rules]
    landlock.restrict([*rules, *_runtime_rules(view)], ports=hosts.ports, scoped=True)
    seccomp.install(call_rules(hosts, abi=landlock.abi(), private_root=bool(view.host)))


def _runtime_rules(view: View) -> Iterator[Rule]:
    yield Rule(view.code, _LOOK)
    yield from (Rule(view.host + device, READ | WRITE) for device in DEVICES)
    if view.temp:
        yield Rule(view.temp, _LOOK | WRITE | DELETE | Access.REFER)
    if view.host:
        yield Rule(view.host, _LOOK)
        return
    for tree, shown in view.runtime.layout(view.hidden).items():
        if shown:
            yield from (Rule(part, _LOOK) for part in landlock.around(tree, view.hidden))
    # Imports need the listing even of a folder that has a hidden one inside.
    for folder in view.runtime.imported_from:
        if view.is_readable(folder):
            yield Rule(folder, LIST)
