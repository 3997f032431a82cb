"""What works on this machine, and the fix for what does not."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import httpx

from perdure_cli import guard, servers
from perdure_cli.stack import unprivileged
from perdure_cli.stack.home import Home
from perdure_cli.stack.local import LocalStack
from perdure_cli.stack.services import has_models
from perdure_contracts import limits, saved
from perdure_contracts.models_api import Models
from perdure_contracts.problems import Refusal
from perdure_sandbox import landlock
from perdure_sandbox.layers import Layer, Support, parse_layers, probe, probe_jail
from perdure_sandbox.vm.image import find_image, image_folder

_OFF, _REQUIRED = "PERDURE_LAYERS_OFF", "PERDURE_LAYERS_REQUIRED"


class Grade(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    """perdure runs without it, or gets it by itself."""
    FAILED = "failed"
    """It stands in the way of `perdure up`, or of the guard's work."""


class Finding(NamedTuple):
    name: str
    grade: Grade
    detail: str
    fix: str = ""


def examine(home: Path) -> list[Finding]:
    """Changes nothing, and downloads nothing."""
    return [
        _server(servers.NATS),
        _server(servers.POSTGRES),
        _home(Home(home)),
        _stack(LocalStack(home)),
        *_models(LocalStack(home)),
        *_confinement(),
        *_guard(home),
        _jail(home),
        _sandbox(),
    ]


def _jail(home: Path) -> Finding:
    if os.path.isfile(policy := home / "guard" / "jail.yaml"):
        from perdure_gate.jail_policy import read_jail_policy

        try:
            read_jail_policy(saved.read_file(policy, limits.MANIFEST_BYTES), str(policy))
        except (Refusal, OSError) as fault:
            fix = "Correct it. Until then the last good policy applies, or else the baseline."
            return Finding("jail", Grade.ABSENT, str(fault), fix)
    works, detail, fix = probe_jail()
    return Finding("jail", Grade.OK if works else Grade.ABSENT, detail, fix)


def _sandbox() -> Finding:
    try:
        image = find_image(image_folder())
    except Refusal as refusal:
        detail = refusal.detail.partition(": ")[2].partition(". Run ")[0]
        return Finding("sandbox", Grade.ABSENT, detail, "Run `perdure sandbox build`.")
    if image.kvm:
        return Finding("sandbox", Grade.OK, f"{image.description}, with KVM")
    fix = "For speed, get access to a working /dev/kvm and run `perdure sandbox build --again`."
    return Finding("sandbox", Grade.OK, f"{image.description}, emulated", fix)


def _server(server: servers.Server) -> Finding:
    binary = servers.find(server)
    if binary is None:
        fix = f"`perdure up` downloads it. Or install it, and put {server.program} on PATH."
        return Finding(server.title, Grade.ABSENT, f"{server.wanted} is not here", fix)
    if server is servers.POSTGRES:
        try:
            with tempfile.TemporaryDirectory() as folder:
                unprivileged.command_prefix(binary.path, Path(folder))
        except Refusal as refusal:
            detail, _, fix = refusal.detail.rpartition("\n")
            return Finding(server.title, Grade.FAILED, detail, fix)
    return Finding(server.title, Grade.OK, f"{binary.version}, at {binary.path}")


def _home(home: Home) -> Finding:
    if fault := home.fault():
        fix = "Set PERDURE_HOME to a new folder of your own."
        return Finding("home", Grade.FAILED, f"{home.path}: {fault}", fix)
    if not home.exists():
        return Finding("home", Grade.ABSENT, f"{home.path} is unused", "`perdure up` sets it up.")
    if (mode := stat.S_IMODE(home.path.stat().st_mode)) != 0o700:
        detail = f"{home.path} has mode {mode:04o}"
        return Finding("home", Grade.ABSENT, detail, "Set it to 0700, as `perdure up` does.")
    return Finding("home", Grade.OK, str(home.path))


def _stack(stack: LocalStack) -> Finding:
    try:
        status, left = stack.status(), stack.processes()
    except OSError as error:
        return Finding("stack", Grade.FAILED, str(error), "Use a home that you can read.")
    if status and status.ready:
        return Finding("stack", Grade.OK, f"ready at {status.url}")
    if status:
        fix = f"If that lasts, read {Home(stack.home).log('supervisor')}."
        return Finding("stack", Grade.FAILED, "running, but not ready", fix)
    if left:
        detail = f"its supervisor died and left {len(left)} processes"
        return Finding("stack", Grade.ABSENT, detail, "`perdure up` or `perdure down` ends them.")
    return Finding("stack", Grade.ABSENT, "not running", "`perdure up` starts it.")


def _models(stack: LocalStack) -> Iterator[Finding]:
    if found := _ask_for_models(stack):
        for job, model in (("names", found.names), ("injection", found.injection)):
            grade = Grade.OK if model.state == "ready" else Grade.ABSENT
            fix = "Give it time to download." if model.state == "loading" else model.detail
            yield Finding(f"{job} model", grade, f"{model.state} {model.model}".strip(), fix)
    elif has_models():
        yield Finding("models", Grade.ABSENT, "installed, not loaded", "`perdure up` loads them.")
    else:
        fix = "For names and injection scores, run `pip install 'perdure[models]'`."
        yield Finding("models", Grade.ABSENT, "not installed", fix)


def _ask_for_models(stack: LocalStack) -> Models | None:
    """Nothing, unless the stack has a redaction service and can be asked."""
    with contextlib.suppress(OSError, Refusal, httpx.HTTPError):
        if any(process.role == "redaction" for process in stack.processes()):
            reach = stack.connection()
            response = httpx.get(
                f"{reach.url}/v1/models",
                headers={"Authorization": f"Bearer {reach.token}"},
                timeout=limits.REQUEST_SECONDS,
                trust_env=False,
            )
            return Models.model_validate_json(response.raise_for_status().content)
    return None


def _guard(home: Path) -> list[Finding]:
    if not (home / "guard").is_dir():
        fix = "`perdure guard install` puts this machine's coding agents under the rules."
        return [Finding("guard", Grade.ABSENT, "not set up", fix)]
    try:
        rows = guard.run("doctor", home)
    except Refusal as refusal:
        return [Finding("guard", Grade.FAILED, refusal.detail, "See guard/daemon.log in the home.")]
    return [Finding(name, Grade(grade), detail, fix) for name, grade, detail, fix in rows]


def _confinement() -> Iterator[Finding]:
    chosen = {}
    for variable in (_OFF, _REQUIRED):
        try:
            chosen[variable] = parse_layers(os.environ.get(variable, ""))
        except ValueError as error:
            yield Finding(variable, Grade.FAILED, str(error), f"Correct {variable}, or unset it.")
            return
    layers = {
        layer: _layer(layer, support, layer in chosen[_OFF], layer in chosen[_REQUIRED])
        for layer, support in probe().items()
    }
    yield from layers.values()
    yield from _network({layer for layer, finding in layers.items() if finding.grade is Grade.OK})


def _layer(layer: Layer, support: Support, off: bool, required: bool) -> Finding:
    name = f"{layer} layer"
    if support.available and not off:
        return Finding(name, Grade.OK, f"in force ({support.detail})")
    if support.available:
        detail, fix = f"switched off by {_OFF}", f"Take {layer} out of {_OFF}."
    else:
        detail, fix = f"not available ({support.detail})", support.fix
    if required:
        return Finding(name, Grade.FAILED, f"{detail}, but {_REQUIRED} names it", fix)
    return Finding(name, Grade.ABSENT, detail, fix)


def _network(in_force: set[Layer]) -> Iterator[Finding]:
    """What holds a tool to the hosts and ports that the manifest lists for it."""
    by_interpreter = "enforced by the interpreter layer, for Python code only"
    unenforced = "not enforced by any layer"
    interpreter = Layer.INTERPRETER in in_force
    if interpreter:
        yield Finding("a tool's hosts", Grade.OK, by_interpreter)
    else:
        fix = "Turn on the interpreter layer: the kernel knows ports, not hosts."
        yield Finding("a tool's hosts", Grade.ABSENT, unenforced, fix)
    if Layer.KERNEL in in_force and landlock.abi() >= landlock.PORTS_ABI:
        yield Finding("a tool's ports", Grade.OK, "enforced by the kernel layer, for all TCP")
    else:
        fix = "Use the kernel layer, on Linux 6.7 or later."
        yield Finding(
            "a tool's ports", Grade.ABSENT, by_interpreter if interpreter else unenforced, fix
        )
