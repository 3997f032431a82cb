"""`perdure jail`. Every shell command waits for this, so it imports next to nothing."""

import _signal  # type: ignore[import-not-found]
import os
import sys

from perdure_contracts import limits
from perdure_guard import wire
from perdure_guard.home import GuardHome

LAST_KNOWN = "jail.json"
"""In the guard's folder. The daemon keeps its last answer there."""
KEPT_PATH = "PERDURE_KEPT_PATH"
"""The command's own PATH, where another one was needed to find this program."""

_DOCTOR = "`perdure doctor` has the fix."
_USAGE = "Usage: perdure jail [--restricted] [--in FOLDER] [--home FOLDER] -- COMMAND..."


def main(words: list[str]) -> int:
    """Becomes the command, or else returns an exit status."""
    options: dict[str, str] = {}
    while words and words[0].startswith("-") and (word := words.pop(0)) != "--":
        name, is_joined, value = word.partition("=")
        if word == "--restricted":
            options[word] = ""
        elif name in ("--in", "--home") and (is_joined or words):
            options[name] = value if is_joined else words.pop(0)
        else:
            return _fail(2, f"{word} is not an option, or lacks its value.\n{_USAGE}")
    if not words or not words[0]:
        return _fail(2, f"there is no command.\n{_USAGE}")
    home, restricted, env = GuardHome(options.get("--home")), "--restricted" in options, _env()
    try:
        cwd = _move(options.get("--in"), env)
    except OSError as error:
        return _fail(1, f"the command has no folder to start in: {error}.")
    fails_closed = home.fails_closed()  # From inside the jail, the mark cannot be seen.
    try:
        gaps = _confine(home, cwd, env, restricted=restricted)
    except OSError as error:
        gaps = [f"nothing is confined: {error.strerror or error}"]
    if gaps and (restricted or fails_closed):
        why = "the session is restricted" if restricted else "the guard fails closed"
        return _fail(1, f"the command was not run, since {why} and {'; '.join(gaps)}. {_DOCTOR}")
    if gaps:
        _tell(f"{'; '.join(gaps)}. The command runs all the same. {_DOCTOR}")
    return _become(words, env)


def _move(folder: str | None, env: dict[str, str]) -> str:
    """Returns the working folder. A dash is the one before, as it is for `cd`."""
    if folder:
        env["PWD"] = env.get("OLDPWD", folder) if folder == "-" else folder
        os.chdir(env["PWD"])
    return os.getcwd()


def _confine(home: GuardHome, cwd: str, env: dict[str, str], *, restricted: bool) -> list[str]:
    """Returns what could not be enforced."""
    from perdure_sandbox.syscalls import architecture

    architecture()  # It raises on any other system, where the next imports would fail.
    from perdure_sandbox.jail.baseline import survey
    from perdure_sandbox.jail.entering import Jail

    policy = known_policy(home)
    lists = {name: policy.get(name) or () for name in ("deny_read", "deny_write", "allow_read")}
    places = survey(env, cwd, home.root, **lists)
    if place := places.against("read", cwd):
        raise SystemExit(_fail(1, f"a command may not start in {cwd}: {place.why}."))
    jail = Jail(places, hosts=policy.get("hosts"), read_only=restricted)
    jail.enter(env.get("TMPDIR") or "/tmp")
    env.update(jail.env)
    return jail.gaps


def known_policy(home: GuardHome) -> dict[str, list[str] | None]:
    """The daemon's, or else the last known one, or else the baseline."""
    try:
        if answer := wire.ask(home, "jail", b"", limits.JAIL_POLICY_MILLISECONDS / 1000):
            return _parsed(answer)
        return {}
    except (OSError, ValueError):
        pass
    try:
        with open(home.file(LAST_KNOWN), "rb") as file:
            return _parsed(kept) if (kept := file.read()) else {}
    except OSError:
        return {}
    except ValueError:
        _tell(f"{home.file(LAST_KNOWN)} cannot be read, so the baseline applies.")
        return {}


def _parsed(data: bytes) -> dict[str, list[str] | None]:
    import json

    policy = json.loads(data)
    if not isinstance(policy, dict) or policy.get("version") != 1:
        raise ValueError
    return policy


def _env() -> dict[str, str]:
    """As it was given: Python adds LC_CTYPE to its own."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = (entry.partition("=") for entry in os.fsdecode(file.read()).split("\0"))
        env = {name: value for name, _, value in entries if name}
    except OSError:
        env = dict(os.environ)
    if KEPT_PATH in env:
        env["PATH"] = env.pop(KEPT_PATH)
    return env


def _become(words: list[str], env: dict[str, str]) -> int:
    try:
        if sys.platform == "win32":
            import subprocess

            return subprocess.call(words)
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these.
            _signal.signal(number, _signal.SIG_DFL)
        # Not os.execvpe, which takes a millisecond to import `warnings`.
        folders = [""] if "/" in words[0] else env.get("PATH", os.defpath).split(":")
        paths = [os.path.join(folder, words[0]) for folder in folders]
        found = (path for path in paths if os.access(path, os.X_OK) and not os.path.isdir(path))
        os.execve(next(found, paths[0]), words, env)
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        return _fail(status, f"{words[0]} cannot be run: {error.strerror}.")


def _fail(status: int, text: str) -> int:
    _tell(text)
    return status


def _tell(text: str) -> None:
    print(f"perdure jail: {text}", file=sys.stderr, flush=True)
