"""Whether an MCP server's command fetches whatever code is newest, each time it starts."""

import re
from collections.abc import Sequence
from itertools import pairwise

_COMMIT = r".*[#@][0-9a-f]{40}(#.*)?"
_NPM = re.compile(rf"(@[^/]+/)?[^@/]+@v?\d+\.\d+\.\d+([-+][\w.+-]+)?|{_COMMIT}")
_PYPI = re.compile(rf"[\w.\[\],-]+ *(===?|@) *\d[\w.!+-]*|{_COMMIT}")
_IMAGE = re.compile(r".+@sha256:[0-9a-f]{64}|.+:v?\d[\w.-]*")
_LOCAL = re.compile(r"[./~]|[A-Za-z]:[\\/]|file:")

_RUNNERS = {
    **dict.fromkeys(("npx", "pnpx", "bunx", "bun x", "npm exec", "pnpm dlx", "yarn dlx"), _NPM),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), _PYPI),
    **dict.fromkeys(("docker run", "podman run", "docker container run"), _IMAGE),
}
"""Each with the form of what is pinned."""
_NAMING = {_NPM: ("--package", "-p"), _PYPI: ("--from", "--spec"), _IMAGE: ()}
"""The options that name the package, in place of the first argument."""
_VALUED = {
    *("--registry", "--cache", "--prefix", "--userconfig"),
    *("--python", "-p", "--with", "--index", "--index-url", "--extra-index-url", "--directory"),
    *("--default-index", "--env-file", "--with-requirements"),
}
_CONTAINERS_SWITCH = re.compile(r"-[itdPq]+|--(rm|init|interactive|tty|read-only|privileged|quiet)")


def is_unpinned(words: Sequence[str]) -> bool:
    words = _unwrapped(list(words))
    for runner, pinned in _RUNNERS.items():
        if words[: len(opening := runner.split())] == opening:
            package = _package_in(words[len(opening) :], pinned)
            return bool(package) and not (_LOCAL.match(package) or pinned.fullmatch(package))
    return False


def _unwrapped(words: list[str]) -> list[str]:
    """Without what only passes a command on. Its program goes by its bare name."""
    if not words:
        return []
    program = re.sub(r".*[\\/]|\.(exe|cmd)$", "", words[0])
    if program == "perdure" and "--" in words:
        return _unwrapped(words[words.index("--") + 1 :])
    if program in ("cmd", "sh", "bash", "zsh") and words[1:2] in (["/c"], ["-c"], ["-lc"]):
        return _unwrapped(" ".join(words[2:]).split())
    if program in ("env", "exec") or re.match(r"\w+=", words[0]):
        return _unwrapped(words[1:])
    return [program, *words[1:]]


def _package_in(words: list[str], pinned: re.Pattern[str]) -> str:
    is_value = False
    for word, following in pairwise([*words, ""]):
        option, equals, value = word.partition("=")
        if is_value:
            is_value = False
        elif option in _NAMING[pinned]:
            return value if equals else following
        elif not word.startswith("-"):
            return word
        elif not equals:
            is_value = (
                not _CONTAINERS_SWITCH.fullmatch(word) if pinned is _IMAGE else word in _VALUED
            )
    return ""
