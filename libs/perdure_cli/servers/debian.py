"""Installing from Debian, with no root and no change to the system.

apt runs with lists and a cache of its own, on the mirror that the machine already uses, and checks
the archive's signature as always. The packages are unpacked, not installed.
"""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from perdure_cli.servers.binary import Binary, Unusable, examine
from perdure_cli.servers.catalogue import Server
from perdure_contracts import limits

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_STANDARD_ERROR = 2

# The machine's hooks would tidy or refresh its own caches.
_NO_HOOKS = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def install(server: Server, root: Path, scratch: Path) -> Binary:
    unpack(server.debian_package, server.debian_suite, root, scratch)
    programs = sorted(root.glob(f"{server.debian_folder}/{server.program}"))
    if not programs:
        raise Unusable(f"its package holds no {server.program}")
    folders = (*root.glob("lib/*-linux-gnu*"), *root.glob("usr/lib/*-linux-gnu*"))
    libraries = ":".join(map(str, folders))
    return examine(server, programs[-1], {"LD_LIBRARY_PATH": libraries} if libraries else {})


def unpack(pattern: str, suite: str | None, root: Path, scratch: Path) -> None:
    if not (shutil.which("apt-get") and _KEYRING.exists()):
        raise Unusable("this machine has no apt-get with Debian's keyring")
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    source = f"deb [signed-by={_KEYRING}] {_mirror(release)} {suite or release} main"
    apt = private_apt(scratch, source)
    run([*apt, "update", "--error-on=any"], scratch)
    # From another suite only the package itself will do: the rest would bring a second libc.
    with_dependencies = ["install", "--download-only", "--reinstall", "--no-install-recommends"]
    fetch = ["download"] if suite else with_dependencies
    run([*apt, *fetch, "--yes", pattern], scratch)
    for package in scratch.rglob("*.deb"):
        run(["dpkg-deb", "--extract", str(package), str(root)], scratch)


def _mirror(release: str) -> str:
    targets = subprocess.run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"],
        capture_output=True,
        text=True,
    )
    sources = (line.partition(" ") for line in targets.stdout.splitlines())
    # Others' repositories are named after the release too, but few of them end in /debian.
    mirrors = [uri for suite, _, uri in sources if suite in (release, "stable", "testing")]
    if not mirrors:
        raise Unusable(f"apt has no mirror for {release or 'this release'}")
    return max(mirrors, key=lambda uri: uri.rstrip("/").endswith(("/debian", "/debian.list")))


def private_apt(scratch: Path, source: str | None) -> list[str]:
    """The command. Without a `source`, it has the machine's own."""
    for folder in ("parts", "lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "apt.conf").write_text(_NO_HOOKS)
    options: dict[str, object] = {
        "Dir::State::lists": scratch / "lists",
        "Dir::Cache": scratch / "cache",
        "Debug::NoLocking": "true",
        "Acquire::Languages": "none",
        "APT::Default-Release": "",
    }
    if source:
        (scratch / "sources.list").write_text(f"{source}\n")
        options["Dir::Etc::sourcelist"] = scratch / "sources.list"
        options["Dir::Etc::sourceparts"] = scratch / "parts"
    settings = (f"--option={name}={value}" for name, value in options.items())
    return ["apt-get", "--config-file", str(scratch / "apt.conf"), *settings]


def run(command: list[str], folder: Path) -> None:
    """What the command prints is the progress that the user sees."""
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            timeout=limits.DOWNLOAD_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unusable(f"{command[0]} took over {limits.DOWNLOAD_SECONDS} s") from None
    if result.returncode:
        errors = (line for line in result.stderr.splitlines() if not line.startswith("W: "))
        raise Unusable(f"{command[0]} failed: {' '.join(errors)}")
