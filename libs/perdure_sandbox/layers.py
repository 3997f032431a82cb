"""The three layers of confinement, and which of them this host has."""

import enum
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from perdure_contracts import limits


class Layer(enum.StrEnum):
    INTERPRETER = "interpreter"
    KERNEL = "kernel"
    NAMESPACES = "namespaces"


class Support(NamedTuple):
    available: bool
    detail: str
    """What the layer gives here, or why it cannot be used."""
    fix: str
    """How to get it. Empty when it is available."""


_FIXES = {
    Layer.INTERPRETER: "Use CPython 3.11 or later.",
    Layer.KERNEL: (
        "Use Linux 5.13 or later with landlock in /sys/kernel/security/lsm. In a container, use a "
        "seccomp profile that allows the landlock_* calls."
    ),
    Layer.NAMESPACES: (
        "Use Linux 5.12 or later and allow user namespaces (the sysctls user.max_user_namespaces, "
        "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns). In a "
        "container, use a seccomp profile that allows unshare, mount, umount2, pivot_root and "
        "mount_setattr."
    ),
}

_TRIAL = (
    "import os, sys; sys.path += sys.argv[1].split(os.pathsep); "
    "from perdure_sandbox import trials; sys.exit(trials.main(*sys.argv[2:]))"
)


def parse_layers(text: str) -> frozenset[Layer]:
    """The layers in a list such as "kernel,namespaces". Raises ValueError for an unknown name."""
    names = [name for part in text.lower().split(",") if (name := part.strip())]
    for name in names:
        if name not in list(Layer):
            known = ", ".join(Layer)
            raise ValueError(f"{name!r} is not a layer of confinement. The layers are {known}.")
    return frozenset(map(Layer, names))


def probe() -> dict[Layer, Support]:
    """Try each layer in a new interpreter. The caller is not changed, and may have threads."""
    with tempfile.TemporaryDirectory(prefix="perdure-probe-") as folder:
        return {layer: _try(layer, folder, _FIXES[layer]) for layer in Layer}


def probe_jail() -> Support:
    """Enter the shell jail in a new interpreter, with an empty home."""
    with tempfile.TemporaryDirectory(prefix="perdure-probe-") as folder:
        support = _try("jail", folder, _FIXES[Layer.NAMESPACES])
    is_best = support.detail.startswith("mounts")
    return support if is_best else support._replace(fix=_FIXES[Layer.NAMESPACES])


def _try(layer: str, folder: str, fix: str) -> Support:
    libraries = os.pathsep.join(str(Path(file).parents[1]) for file in (__file__, limits.__file__))
    try:
        trial = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _TRIAL, libraries, layer, folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limits.WORKER_START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Support(False, f"the trial did not run: {error}", fix)
    if trial.returncode == 0:
        return Support(True, trial.stdout.strip(), "")
    said = (trial.stdout or trial.stderr).strip().rpartition("\n")[2]
    return Support(False, said or f"the trial ended with status {trial.returncode}", fix)
