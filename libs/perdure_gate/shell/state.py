"""One of the states that a shell may be in, and the values that it holds."""

import re
from typing import NamedTuple, Self

from perdure_contracts import limits

# Bash sets these itself, whatever is assigned to them.
_DYNAMIC = re.compile(
    r"_|BASH\w*|S?RANDOM|SECONDS|EPOCH\w+|LINENO|E?UID|PPID|GROUPS|REPLY|MAPFILE|OPT(ARG|IND)"
    r"|PIPESTATUS|FUNCNAME|DIRSTACK|HISTCMD|SHELLOPTS|SHLVL"
)


class Value(NamedTuple):
    """An expanded word. What is unknown in it stays as it was written."""

    text: str
    known: bool = True
    wildcard: int | None = None
    """Where the first wildcard is, if the word stands for the names of files."""

    @property
    def exact(self) -> bool:
        return self.known and self.wildcard is None

    @property
    def plain(self) -> bool:
        """Whether it is exact, or names files in a known folder."""
        if not self.known or self.wildcard is None:
            return self.known
        return "/" not in self.text[self.wildcard :].rstrip("/") and self.text[0] != "-"

    def after(self, count: int) -> "Value":
        return Value(self.text[count:], self.known, None if self.wildcard is None else 0)


class State(NamedTuple):
    cwd: str
    variables: tuple[tuple[str, Value], ...] = ()
    pushed: tuple[str, ...] = ()
    exited: bool = False

    @staticmethod
    def first(cwd: str, home: Value | None) -> "State":
        """That of a new process."""
        variables = (("HOME", home),) if home else ()
        return State(cwd, (*variables, ("PWD", Value(cwd))) if cwd.startswith("/") else variables)

    def get(self, name: str) -> Value | None:
        for key, value in self.variables:
            if key == name:
                return value
        return None

    def set(self, name: str, value: Value | None) -> Self:
        """The variable becomes unknown if `value` is None, or if there is no room for it."""
        kept = [pair for pair in self.variables if pair[0] != name]
        if value and len(kept) < limits.SHELL_VARIABLES and not _DYNAMIC.fullmatch(name):
            kept.append((name, value))
        return self._replace(variables=tuple(sorted(kept)))

    def without(self, names: list[str]) -> Self:
        return self._replace(variables=tuple(p for p in self.variables if p[0] not in names))

    def moved(self, cwd: str) -> Self:
        return self._replace(cwd=cwd).set("PWD", Value(cwd) if cwd.startswith("/") else None)

    def child(self) -> "State":
        """What another process surely inherits. Any other variable may not have been exported."""
        return State.first(self.cwd, self.get("HOME"))

    def with_arguments(self, arguments: list[Value]) -> Self:
        """As `$1`, `$2` and so on. `$#` is known only where they all are."""
        state = self._replace(
            variables=tuple(p for p in self.variables if not (p[0].isdigit() or p[0] == "#"))
        )
        if len(arguments) > 9 or not all(argument.exact for argument in arguments):
            return state
        for number, argument in enumerate(arguments, 1):
            state = state.set(str(number), argument)
        return state.set("#", Value(str(len(arguments))))


class Outcome(NamedTuple):
    """The states after a command, by its exit status."""

    passed: list[State]
    failed: list[State]

    @property
    def either(self) -> list[State]:
        return self.passed + self.failed
