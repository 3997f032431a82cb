"""Where git finds the hooks of the repository that a command starts in. Git itself is not run."""

import os

from perdure_contracts import limits
from perdure_sandbox.jail import git_config
from perdure_sandbox.jail.places import Places
from perdure_sandbox.paths import read_file, resolve, upwards

_HOOKS = "git runs what is there, outside the jail"
_SETTINGS = "it tells git which hooks to run"


def tops(cwd: str) -> list[str]:
    """The working trees around a folder, innermost first. Making one does not free the others."""
    return [folder for folder in upwards(cwd) if os.access(f"{folder}/.git", os.F_OK)]


def protect(places: Places, top: str, shared_configs: list[str]) -> None:
    own = common = f"{top}/.git"
    if pointer := _line(own):
        places.add(top, ".git", _SETTINGS)
        own = common = os.path.join(top, pointer.removeprefix("gitdir: "))
    if pointer := _line(f"{own}/commondir"):
        common = os.path.join(own, pointer)
    places.add("/", f"{common}/hooks", _HOOKS)
    places.add("/", f"{own}/commondir", _SETTINGS)
    places.add("/", f"{common}/commondir", _SETTINGS)
    configs = [f"{common}/config", f"{common}/config.worktree", f"{own}/config.worktree"]
    places.git_configs.update(places.add("/", path, _SETTINGS).path for path in configs)
    _follow(places, top, [*shared_configs, *configs])


def _follow(places: Places, top: str, configs: list[str]) -> None:
    """Protect what the files include, under any condition, and each folder of hooks they name."""
    for at, path in enumerate(configs):  # The list grows.
        if at == limits.JAIL_GIT_CONFIGS:
            return
        for name, value in _settings(path):
            named = places.home + value[1:] if value.startswith("~/") else value
            if name == "core.hookspath" and named and not resolve(top, named).startswith("/dev/"):
                places.add(top, named, _HOOKS)
            elif name.startswith("include") and name.endswith(".path") and named:
                included = places.add("/", os.path.join(os.path.dirname(path), named), _SETTINGS)
                configs += [included.path] if included.path not in configs else []


def _settings(path: str) -> list[git_config.Setting]:
    data = read_file(path, limits.JAIL_CONFIG_BYTES)
    try:
        return git_config.parse(data) if b"path" in data.lower() else []
    except ValueError:
        return []  # Then git does not run either.


def _line(path: str) -> str:
    return os.fsdecode(read_file(path, limits.PATH_BYTES).partition(b"\0")[0]).rstrip("\r\n")
