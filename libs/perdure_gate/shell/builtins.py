"""What the shell's own commands do to its state."""

import re
from collections.abc import Callable

from perdure_gate.shell.expansion import ASSIGNMENT
from perdure_gate.shell.findings import Findings
from perdure_gate.shell.places import NO_CWD, NO_HOME, resolve
from perdure_gate.shell.state import Outcome, State, Value
from perdure_gate.shell.unwrap import HARMLESS_SHELL_OPTIONS

DECLARATIONS = {"export", "declare", "typeset", "local", "readonly"}

# These change how later text is read, or hold text that a shell runs.
_STEERING = re.compile(
    r"IFS|CDPATH|GLOBIGNORE|BASH_.*|BASHOPTS|SHELLOPTS|PS4|PROMPT_COMMAND|ZDOTDIR|POSIXLY_CORRECT"
    r"|GIT_SSH_COMMAND|GIT_EXTERNAL_DIFF|GIT_CONFIG_(KEY_\d+|PARAMETERS)|RANDOM|SRANDOM|OPTIND"
)
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}


def assign(state: State, assignment: Value, found: Findings) -> State:
    """Carry out `NAME=value` or `NAME+=value`."""
    match = ASSIGNMENT.match(assignment.text)
    if not match:
        found.opaque = True
        return state
    name, value = match[1], assignment.after(match.end())
    found.opaque |= bool(_STEERING.fullmatch(name)) or (name == "ENV" and "/" in value.text)
    if assignment.wildcard is not None:
        value = value._replace(wildcard=max(assignment.wildcard - match.end(), 0))
    if match[2]:
        before = state.get(name) or Value(f"${name}", known=False)
        value = Value(before.text + value.text, before.exact and value.exact)
    found.spend(chars=len(value.text))
    return state.set(name, value)


def enter(state: State, folder: Value, found: Findings) -> State:
    found.opaque |= not folder.exact
    home = state.get("HOME") or Value(NO_HOME)
    cwd = resolve(folder.text, state.cwd, home.text)
    found.spend(chars=len(cwd))
    found.paths[cwd] = None
    return state.moved(cwd).set("OLDPWD", state.get("PWD"))


def _cd(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    while args and re.fullmatch(r"-[LPe]+|--", args[0].text):
        args = args[1:]
    folder = args[0] if args else state.get("HOME")
    if folder and folder.text == "-":
        folder = state.get("OLDPWD")
    if folder is None or len(args) > 1:
        found.opaque = True
        return Outcome([state.moved(NO_CWD)], [state])
    return Outcome([enter(state, folder, found)], [state])


def _pushd(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    found.opaque |= not args or args[0].text.startswith(("+", "-"))
    entered = _cd(program, args, state, found).passed[0]
    return Outcome([entered._replace(pushed=(*state.pushed, state.cwd))], [state])


def _popd(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    found.opaque |= bool(args)
    if not state.pushed:
        return Outcome([state], [state])
    left = state.moved(state.pushed[-1]).set("OLDPWD", state.get("PWD"))
    return Outcome([left._replace(pushed=state.pushed[:-1])], [state])


def _declare(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    """Attributes are not followed: they make references, arithmetic and assignments that fail."""
    before = state
    found.opaque |= program == "readonly"
    for arg in args:
        if arg.text.startswith(("-", "+")):
            found.opaque |= arg.text not in ("-x", "--") and (len(args) > 1 or arg.text != "-p")
        elif "=" in arg.text or "[" in arg.text:
            state = assign(state, arg, found)
        elif program != "export":
            state = state.set(arg.text, None)
    # Outside a function, `local` fails.
    return Outcome([state], [before if program == "local" else state])


def _overwrite(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    """The variables that it names become unknown."""
    if program == "printf":
        args = args[:2] if args and args[0].text.startswith("-v") else []
    for arg in args:
        name = arg.text[2:] if arg.text.startswith("-") else arg.text
        found.opaque |= "[" in name or bool(_STEERING.fullmatch(name)) or arg.text[:2] == "-C"
        state = state.without([known for known, _ in state.variables if name.endswith(known)])
    return Outcome([state], [state])


def _set(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    for at, arg in enumerate(args):
        if arg.text == "--":
            state = state.with_arguments(args[at + 1 :])
            break
        if arg.text in HARMLESS_SHELL_OPTIONS and at and args[at - 1].text.endswith("o"):
            continue
        found.opaque |= not re.fullmatch(r"[-+][aeuvxCEmo]+", arg.text)
    return Outcome([state], [state])


def _shift(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    state = state.with_arguments([Value("", known=False)])
    return Outcome([state], [state])


def _exit(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    if len(args) < 2 and all(arg.text.isdigit() for arg in args):
        state = state._replace(exited=True)
    return Outcome([state], [state])


def _test(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    """A subscript, and in `[[ ]]` a number to compare, are arithmetic, which can run commands."""
    texts = [arg.text for arg in args]
    for at, text in enumerate(texts):
        if text in _COMPARISONS and program == "[[":
            sides = texts[max(at - 1, 0) : at] + texts[at + 1 : at + 2]
            found.opaque |= not all(side.lstrip("-").isdigit() for side in sides)
        found.opaque |= text == "-v" and "[" in "".join(texts[at + 1 : at + 2])
    return Outcome([state], [state])


def _unfollowed(program: str, args: list[Value], state: State, found: Findings) -> Outcome:
    """With arguments, it changes what later commands mean, or runs text."""
    found.opaque |= bool(args) and [program, args[0].text] != ["hash", "-r"]
    return Outcome([state], [state])


BUILTINS: dict[str, Callable[[str, list[Value], State, Findings], Outcome]] = {
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "set": _set,
    "shift": _shift,
    "exit": _exit,
    **dict.fromkeys(DECLARATIONS, _declare),
    **dict.fromkeys(("[", "[[", "test"), _test),
    **dict.fromkeys(
        ("read", "readarray", "mapfile", "getopts", "printf", "unset", "wait"), _overwrite
    ),
    **dict.fromkeys(
        ("alias", "shopt", "enable", "hash", "let", "fc", "bind", "compgen", "dirs", "jobs"),
        _unfollowed,
    ),
}
