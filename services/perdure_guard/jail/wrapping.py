"""A shell command's text, made to run in the jail.

    false && git push --force; /bin/perdure jail -- bash -c 'git push --force'

A client applies its own permissions to the text that it is given. Inside quotes it would miss a
command that the user has denied, and one "always allow" for the jail would cover everything. So
each command and redirection also stands after `false &&`, where the client sees it and the shell
never runs it.
"""

import itertools
import os
import re
import shlex
import shutil
import sysconfig

from perdure_contracts import limits
from perdure_gate.facts import findings_of_script
from perdure_guard.jail.command import KEPT_PATH

_PROGRAM = shutil.which("perdure", path=sysconfig.get_path("scripts")) or shutil.which("perdure")
_SHELL = "bash" if shutil.which("bash") else "sh"
_LITERAL = r"""(?:[\w@%+:,./~][\w@%+:,./~-]*|'[^'\\\n]+'|"[^"$`\\!\n]+")"""
_ONLY_CD = re.compile(rf"[ \t]*cd(?:[ \t]+(?:{_LITERAL}|-))?[ \t]*\n?")
_FIRST_CD = re.compile(rf"[ \t]*(cd[ \t]+{_LITERAL})[ \t]*&&")
_LATER_CD = re.compile(r"[;&|\n][ \t]*(?:cd|pushd|popd)\b")
_ESCAPE_IN_FISH = re.compile(r"\\(?=[\\'])")
_KEYWORDS = """
    case coproc do done elif else end esac fi for foreach function if in repeat select then
    time until while
"""


def wrap(command: str, *, home: str, restricted: bool, by_name: bool = False) -> str | None:
    """None where there is nothing to confine. `home` is perdure's.

    `by_name` is for a client that would ask about the jail's own path, on every call.
    """
    if _PROGRAM is None or _ONLY_CD.fullmatch(command):
        return None
    options = ["--restricted"] * restricted
    options += [] if home == os.path.expanduser("~/.perdure") else [f"--home={home}"]
    folder, name = os.path.split(_PROGRAM)
    call = shlex.join([name if by_name else _PROGRAM, "jail", *options])
    if by_name:
        call = f'{KEPT_PATH}="$PATH" PATH={shlex.quote(folder)} {call}'
    # The client's own shell must move too, or its next command would start in the old folder.
    # The jail starts from there, and `cd` runs again inside it. If it fails, `cd .` sets OLDPWD.
    # Copilot would ask about a variable among the arguments.
    move, rest = "", command
    if (first := _FIRST_CD.match(command)) and not _LATER_CD.search(command):
        move, rest = f"{first[1]} || cd .; ", command[first.end() :]
        call = f'OLDPWD="$OLDPWD" {call} --in=-'
    jailed = f"{call} -- {_SHELL} -c {_quoted(command)}"
    return f"{move}{' && '.join(['false', *_shown(rest)])}; {jailed}"


def unwrap(text: str) -> str:
    """The command that `wrap` made this text of. Any other text is returned as it is."""
    is_short = len(text) <= limits.GUARD_LIGHT_BYTES  # shlex is slow.
    if not (is_short and text.startswith(("false", "cd")) and f" -- {_SHELL} -c " in text):
        return text
    try:
        *before, _, _, _, command = shlex.split(text)
    except ValueError:
        return text
    options = list(itertools.takewhile(lambda word: word.startswith("--"), reversed(before)))
    homes = (word.removeprefix("--home=") for word in options if word.startswith("--home="))
    home, restricted = next(homes, os.path.expanduser("~/.perdure")), "--restricted" in options
    # Rules judge what this returns, so a text that only looks wrapped must not pass for it.
    by_name = before[-len(options) - 2 :][:1] != [_PROGRAM]
    is_ours = wrap(command, home=home, restricted=restricted, by_name=by_name) == text
    return command if is_ours else text


def _shown(command: str) -> list[str]:
    """Each word is quoted anew, so nothing of the agent's can end the list or be expanded."""
    found = findings_of_script(command, os.path.expanduser("~"))
    lines = list(found.commands)
    if found.opaque or found.is_cut_short:
        lines.append(("eval", command))  # What cannot be told must not pass as harmless.
    files = [f"false {direction} {_word(file)}" for direction, file in found.redirects]
    return list(dict.fromkeys([*map(_line, lines), *files]))


def _line(words: tuple[str, ...]) -> str:
    program, *args = map(_word, words)
    return " ".join([f"'{program}'" if program in _KEYWORDS.split() else program, *args])


def _word(word: str) -> str:
    return _quoted(word[: limits.JAIL_SHOWN_WORD_CHARS].replace("\0", ""))


def _quoted(text: str) -> str:
    """In fish a backslash can undo a single quote, so such a one goes in double quotes."""
    return _ESCAPE_IN_FISH.sub(lambda _: r"""'"\\"'""", shlex.quote(text))
