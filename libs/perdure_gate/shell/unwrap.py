"""Finds the commands and scripts that a command runs."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise

from perdure_gate.shell.findings import Findings
from perdure_gate.shell.state import Value
from perdure_gate.shell.wrappers import OTHER_SHELLS, SHELLS, WRAPPERS, Wrapper

_VERBS: dict[str, list[list[str]]] = {}
for _program, *_verbs in map(str.split, WRAPPERS):
    _VERBS.setdefault(_program, []).append(_verbs)

_STANDARD_INPUT = {"-", "/dev/stdin", "/dev/fd/0"}
_SHELL_FLAGS = re.compile(
    r"-[abcefilmnrsuvxCEoO]+|\+[euvxoO]+|--(login|noprofile|norc|posix|noediting|verbose)"
)
HARMLESS_SHELL_OPTIONS = {"pipefail", "errexit", "nounset", "xtrace", "verbose", "errtrace"}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_RUNS_A_COMMAND = {
    "git": re.compile(
        r"(?i)(alias\.[^=]*|core\.(sshcommand|fsmonitor)|credential\.helper)=."
        r"|core\.(pager|editor)=(?!(cat|true|less|:)?$)|--config-env|--(upload|receive)-pack|ext::"
    ),
    "ssh": re.compile(r"(?i)(-o)?(Proxy|Local|Remote|KnownHosts)Command"),
    "tar": re.compile(r"--(to-command|checkpoint-action|use-compress-program)"),
    "fd": re.compile(r"(-x|-X|--exec|--exec-batch)$"),
    "rg": re.compile(r"--pre(=|$)"),
    "tmux": re.compile(r"(new|neww|new-session|new-window|split-window|send|send-keys|run)$"),
    "screen": re.compile(r"-\w*[dmX]"),
    "at": re.compile(""),
}


@dataclass
class Inner:
    """A command, or else a script with its arguments."""

    words: list[Value] = field(default_factory=list)
    script: Value | None = None
    reads_input: bool = False
    """The script is whatever comes on standard input."""
    folder: Value | None = None
    environment: list[Value] = field(default_factory=list)
    resets: bool = False
    remote: bool = False
    """It does not begin in the caller's folder."""


def unwrap(program: str, args: list[Value], found: Findings) -> tuple[list[Value], list[Inner]]:
    """The arguments that are the program's own, and what it runs."""
    texts = [arg.text for arg in args]
    if runs := _RUNS_A_COMMAND.get(program):
        found.opaque |= any(map(runs.match, texts))
    if program in SHELLS or program in OTHER_SHELLS:
        found.opaque |= program in OTHER_SHELLS
        return _shell(args, found)
    if program == "find":
        return _find(args, found)
    if program == "git" and "rebase" in texts:
        scripts = [b for a, b in pairwise(args) if a.text in ("-x", "--exec")]
        scripts += [arg.after(len("--exec=")) for arg in args if arg.text.startswith("--exec=")]
        return args, [Inner(script=script) for script in scripts]
    for verbs in _VERBS.get(program, ()):
        if (start := _after_verbs(texts, verbs)) is not None:
            own, inner = _wrapped(program, verbs, args[start:], found)
            found.opaque |= any(text.startswith(("--directory", "-C")) for text in texts[:start])
            return args[:start] + own, inner
    return args, []


def runs_nothing(program: str, texts: list[str]) -> bool:
    """If so, `unwrap` would have nothing to say."""
    if program in SHELLS or program in OTHER_SHELLS or program == "find":
        return False
    if (runs := _RUNS_A_COMMAND.get(program)) and (
        "rebase" in texts or any(map(runs.match, texts))
    ):
        return False
    return program not in _VERBS or all(
        _after_verbs(texts, each) is None for each in _VERBS[program]
    )


def read_from(file: Value, arguments: list[Value], found: Findings) -> list[Inner]:
    """A script in a file is unknown, unless the file is standard input."""
    if file.text in _STANDARD_INPUT:
        return [Inner(arguments, reads_input=True)]
    found.opaque = True
    return []


def _after_verbs(texts: list[str], verbs: list[str]) -> int | None:
    """Options, with or without values, may come before each verb."""
    at = 0
    for verb in verbs:
        while at < len(texts) and texts[at] != verb:
            if not any(text.startswith("-") for text in texts[max(at - 1, 0) : at + 1]):
                return None
            at += 1
        if at == len(texts):
            return None
        at += 1
    return at


def _shell(args: list[Value], found: Findings) -> tuple[list[Value], list[Inner]]:
    letters, at = "", 0
    while at < len(args) and args[at].text.startswith(("-", "+")):
        option = args[at].text
        at += 1
        if option in ("-", "--"):
            break
        if option in ("--version", "--help"):
            return args, []
        found.opaque |= not _SHELL_FLAGS.fullmatch(option)
        if option in ("--rcfile", "--init-file"):
            at += 1
        elif not option.startswith("--"):
            letters += option
            for name in args[at : at + option.lower().count("o")]:
                found.opaque |= name.text not in HARMLESS_SHELL_OPTIONS
                at += 1
    own, rest = args[:at], args[at:]
    if "c" in letters:
        return own + rest[1:], [Inner(rest[2:], script=rest[0])] if rest else []
    if "s" in letters or not rest:
        return args, [Inner(rest, reads_input=True)]
    return args, [] if "n" in letters else read_from(rest[0], rest[1:], found)


def _find(args: list[Value], found: Findings) -> tuple[list[Value], list[Inner]]:
    own, inner = [], []
    remaining = iter(args)
    for arg in remaining:
        own.append(arg)
        if arg.text not in _FIND_ACTIONS:
            continue
        words: list[Value] = []
        for word in remaining:
            if word.text == ";" or (word.text == "+" and words and words[-1].text == "{}"):
                break
            words.append(word._replace(known=False) if "{}" in word.text else word)
        found.opaque |= arg.text.endswith("dir")
        inner.append(Inner(words))
    return own, inner


def _wrapped(
    program: str, verbs: list[str], args: list[Value], found: Findings
) -> tuple[list[Value], list[Inner]]:
    wrapper = WRAPPERS[" ".join([program, *verbs])]
    options, own, words = _options(program, wrapper, args, found)

    def given(names: str) -> list[Value]:
        return [value for name, value in options if name in names.split()]

    if given(f"{wrapper.inert} --help --version"):
        return own + words, []
    inner = Inner(words, remote=wrapper.remote)
    inner.resets = wrapper.remote or wrapper.resets == "*" or bool(given(wrapper.resets))
    inner.remote |= bool(wrapper.resets == "*" and given("- -i -l --login"))
    inner.folder = next(reversed(given(wrapper.folder)), None)
    while wrapper.assigns and words and "=" in words[0].text:
        inner.environment.append(words.pop(0))
    own += inner.environment
    found.opaque |= wrapper.feeds or not all(value.exact for value in own)
    if scripts := given(wrapper.script):
        inner.script, inner.words = scripts[-1], []
        found.opaque |= bool(words)
    elif wrapper.joins and words and not (program == "watch" and given("-x --exec")):
        inner.script, inner.words = joined(words), []
    elif not words:
        inner.reads_input = wrapper.shell == "*" or bool(given(wrapper.shell))
    elif given(wrapper.shell) or program in ("su", "script"):
        # These words reach a shell, each in its own way.
        found.opaque |= program != "sudo" or any("$" in word.text for word in words)
    return own, [inner]


def joined(words: list[Value]) -> Value:
    return Value(" ".join(word.text for word in words), all(word.exact for word in words))


def _options(
    program: str, wrapper: Wrapper, args: list[Value], found: Findings
) -> tuple[list[tuple[str, Value]], list[Value], list[Value]]:
    """The options with their values, the words that may name files, and the command."""
    options: list[tuple[str, Value]] = []
    own: list[Value] = []
    waiting, operands, ended = args[::-1], wrapper.operands, False
    while waiting:
        found.spend()
        arg = waiting.pop()
        if arg.text == "--" and not ended:
            ended = True
        elif arg.text.startswith("-") and not ended:
            for name, value in _option(wrapper, arg, waiting, found):
                options.append((name, value))
                if program == "env" and name in ("-S", "--split-string"):
                    waiting += reversed(_split_string(value, found))
                elif value.text and name not in wrapper.script.split():
                    own += [Value(name), value]
                if program == "runuser" and name in ("-u", "--user"):
                    operands = 0  # Its one operand would have been the user.
        elif operands:
            operands -= 1
            own.append(arg)
        else:
            waiting.append(arg)
            break
    return options, own, waiting[::-1]


def _option(
    wrapper: Wrapper, arg: Value, waiting: list[Value], found: Findings
) -> list[tuple[str, Value]]:
    """The options in one word. The last may take its value from the next word."""
    text = arg.text
    options: list[tuple[str, Value]] = []
    if text.startswith("--") or text == "-":
        name, equals, _ = text.partition("=")
        names = [(name, len(name) + 1 if equals else None)]
    else:
        found.spend(len(text))
        names = [(f"-{c}", at + 1 if at + 1 < len(text) else None) for at, c in enumerate(text)][1:]
    for name, attached in names:
        found.opaque |= name not in wrapper.takes_value
        if wrapper.takes_value.get(name):
            if attached is not None:
                return [*options, (name, arg.after(attached))]
            return [*options, (name, waiting.pop() if waiting else Value(""))]
        options.append((name, Value("")))
    return options


def _split_string(value: Value, found: Findings) -> list[Value]:
    """`env -S` has escapes, variables and comments of its own."""
    found.spend(len(value.text) // 8)
    found.opaque |= not value.exact or bool(re.search(r"[\\$#\v\f]", value.text))
    try:
        return [Value(text) for text in shlex.split(value.text)]
    except ValueError:
        found.opaque = True
        return []
