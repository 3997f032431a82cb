"""Follows one simple command, and whatever it runs in turn."""

from abc import ABC, abstractmethod
from itertools import takewhile

from perdure_gate.shell.builtins import BUILTINS, DECLARATIONS, assign, enter
from perdure_gate.shell.changes import changed_files
from perdure_gate.shell.expansion import Expander, assigned_name, literals
from perdure_gate.shell.findings import Findings
from perdure_gate.shell.operands import note_file, note_operands
from perdure_gate.shell.places import NO_CWD
from perdure_gate.shell.state import Outcome, State, Value
from perdure_gate.shell.syntax import Node, Redirect, Simple, bare
from perdure_gate.shell.tokens import parse
from perdure_gate.shell.unwrap import Inner, joined, read_from, runs_nothing, unwrap

_SAME_SHELL = {"builtin", "command", "time"}
_JUMPS = {"break", "continue", "return"}
_PRINTERS = {"cat", "pwd", "echo", "printf"}
_EVALUATORS = {"eval", "trap", "source", "."}
_FOLLOWED = {*_EVALUATORS, *_JUMPS, *_PRINTERS, *BUILTINS}
_LAST_SIGNALS = {"EXIT", "0", "INT", "TERM", "HUP", "QUIT"}


class Commands(ABC):
    def __init__(self, home: str, found: Findings) -> None:
        self.home = home
        self.found = found
        self.printed: Value | None = None
        """What the last simple command printed, where that can be told."""
        self._functions: dict[str, list[Node]] = {}
        self._called: set[int] = set()
        self._calling: set[int] = set()
        self._traps: dict[Value, None] = {}
        self._visited: dict[tuple[str, Value | None], None] = {}
        self._jumps: list[State] = []

    @abstractmethod
    def run(self, node: Node, states: list[State]) -> Outcome: ...

    def expander(self, state: State) -> Expander:
        return Expander(state, self.found, self._output_of)

    def define(self, name: str, body: Node) -> None:
        self.found.opaque |= name in ("", "command_not_found_handle")
        bodies = self._functions.setdefault(name, [])
        if all(body is not known for known in bodies):
            bodies.append(body)

    def until_jump(self, body: Node, states: list[State]) -> list[State]:
        """The states at the body's end, and at each `break`, `continue` or `return` in it."""
        start = len(self._jumps)
        return self.run(body, states).either + self._jumps[start:]

    def finish(self, start: State) -> None:
        """Follow traps, and functions that nothing called, from every folder that was visited."""
        if not (self._traps or self._functions):
            return
        self._visit(start)
        states = [State.first(cwd, home) for cwd, home in self._visited]
        traps = list(self._traps)
        for trap in traps:
            self._script(trap, states)
        while uncalled := [
            body
            for each in self._functions.values()
            for body in each
            if id(body) not in self._called
        ]:
            for body in uncalled:
                self._called.add(id(body))
                self.run(body, states)
        self.found.opaque |= len(self._traps) > len(traps)

    def simple(self, node: Simple, state: State, stdin: Value | None) -> Outcome:
        if (texts := literals(node.words)) and texts[0] not in self._functions and is_inert(texts):
            return self._inert(texts, node.redirects, state)
        assignments = list(takewhile(assigned_name, node.words))
        words = node.words[len(assignments) :]
        declares = bool(words) and bare(words[0]) in DECLARATIONS
        expander, values = self.expander(state), []
        for word in words:
            whole = declares and assigned_name(word)
            self.found.opaque |= bool(whole) and any("{" in bare((part,)) for part in word)
            values += [expander.value(word)] if whole else expander.values(word)
        inside, environment = state, []
        for word in assignments:
            environment.append(self.expander(inside).value(word))
            # The usual way to read whole lines. It lasts for that command alone.
            if not (environment[-1].text.startswith("IFS=") and words and bare(words[0]) == "read"):
                inside = assign(inside, environment[-1], self.found)
        if node.redirects:
            stdin = self.redirect(node.redirects, state if values else inside, stdin)
        if not values:
            outcome = Outcome([inside], [inside])
        else:
            if environment:
                self._note("export", _texts(environment), state)
            outcome = self.execute(values, inside, stdin)
            if environment:
                names = [value.text.partition("=")[0].rstrip("+") for value in environment]
                outcome = Outcome(*([one.without(names) for one in side] for side in outcome))
        for each in (state, *outcome.passed):
            self._visit(each)
        is_diverted = node.redirects and _diverts(node)
        self.printed = None if is_diverted else self._printed(values, state, stdin)
        # A redirection that fails keeps the command from running.
        return Outcome(outcome.passed, [*outcome.failed, state]) if node.redirects else outcome

    def _inert(self, texts: list[str], redirects: list[Redirect], state: State) -> Outcome:
        """A short cut through `simple`, for the commonest commands."""
        if redirects:
            self.redirect(redirects, state, None)
        with self.found.deeper():
            note_inert(texts, state.cwd, self.home, self.found)
        self._visit(state)
        self.printed = None
        return Outcome([state], [state])

    def redirect(
        self, redirects: list[Redirect], state: State, stdin: Value | None
    ) -> Value | None:
        """Note the files, and give what standard input then holds, if that is known."""
        expander = self.expander(state)
        for redirect in redirects:
            text = None
            if redirect.operator.startswith("<<"):
                text = expander.value(redirect.word)
            else:
                for file in expander.values(redirect.word):
                    self.found.opaque |= not file.plain
                    if not (redirect.operator.endswith("&") and _is_descriptor(file.text)):
                        path = note_file(file.text, state.cwd, self.home, self.found)
                        direction = ">" if ">" in redirect.operator else "<"
                        self.found.redirects[direction, file.text] = None
                        if direction == ">":
                            self.found.writes[path] = None
            if _is_standard_input(redirect):
                stdin = text
        return stdin

    def execute(self, words: list[Value], state: State, stdin: Value | None) -> Outcome:
        name, args = words[0], words[1:]
        program = name.text.rpartition("/")[2] if name.known else name.text
        self.found.spend(len(words))
        self.found.commands[program, *_texts(args)] = None
        self.found.opaque |= not name.exact or not all(arg.plain for arg in args)
        if "/" in name.text:
            note_file(name.text, state.cwd, self.home, self.found)
        with self.found.deeper():
            outcome = self._program(name.text, program, args, state, stdin)
            # A function may or may not be defined by now, so the name is followed as both.
            for body in tuple(self._functions.get(name.text, ())):
                called = self._call(body, args, state)
                outcome = Outcome(outcome.passed + called, outcome.failed + called)
        return outcome

    def _program(
        self, name: str, program: str, args: list[Value], state: State, stdin: Value | None
    ) -> Outcome:
        if name in _EVALUATORS:
            return self._evaluate(name, args, state, stdin)
        if name in _JUMPS:
            self._jumps.append(state)
        own, inners = unwrap(program, args, self.found)
        if name not in ("cd", "pushd"):
            _note_arguments(program, _texts(own), state.cwd, self.home, self.found)
        if name in BUILTINS:
            return BUILTINS[name](name, args, state, self.found)
        for inner in inners:
            if name in _SAME_SHELL and inner.words:
                passed, failed = self.execute(inner.words, state, stdin)
                # `time` may be the program, and `builtin` may refuse.
                return Outcome([*passed, state] if name == "time" else passed, [*failed, state])
            self._spawn(inner, state, stdin)
        return Outcome([state], [state])

    def _evaluate(self, name: str, args: list[Value], state: State, stdin: Value | None) -> Outcome:
        args = args[1:] if args and args[0].text == "--" else args
        if name == "eval":
            return self._script(joined(args), [state])
        if name == "trap" and args and not args[0].text.startswith("-"):
            self._traps[args[0]] = None
            signals = {arg.text.upper().removeprefix("SIG") for arg in args[1:]}
            self.found.opaque |= not signals <= _LAST_SIGNALS
        elif name != "trap" and args:
            self._note(name, _texts(args), state)
            if read_from(args[0], [], self.found):
                self.found.opaque |= len(args) > 1 or args[0].text == "-"
                return self._script(stdin, [state])
        return Outcome([state], [state])

    def _spawn(self, inner: Inner, state: State, stdin: Value | None) -> None:
        state = state.child()
        if inner.remote:
            state = state.moved(NO_CWD)
        if inner.resets:
            state = state.set("HOME", None)
        if inner.folder:
            state = enter(state, inner.folder, self.found).child()
        for assignment in inner.environment:
            state = assign(state, assignment, self.found)
        if inner.script or inner.reads_input:
            script = inner.script or stdin
            # A command that reads the script's own input decides where the shell reads on.
            self.found.opaque |= not inner.script and script is not None and _reads(script.text)
            self._script(script, [state.with_arguments(inner.words)])
        elif inner.words:
            self.execute(inner.words, state, stdin)

    def _script(self, script: Value | None, states: list[State]) -> Outcome:
        """What is known of a script is followed, even if the rest is not."""
        self.found.opaque |= script is None or not script.exact
        if script is None or (not script.known and script.text.startswith(("$", "`"))):
            return Outcome(states, states)
        return self.run(parse(script.text, self.found), states)

    def _call(self, body: Node, args: list[Value], state: State) -> list[State]:
        if id(body) in self._calling:
            self.found.opaque = True
            return []
        self.found.spend(len(state.variables))
        self._called.add(id(body))
        self._calling.add(id(body))
        try:
            states = self.until_jump(body, [state.with_arguments(args)])
        finally:
            self._calling.remove(id(body))
        # What it assigned may have been local.
        return [after.without(_changed(state, after)).moved(after.cwd) for after in states]

    def _visit(self, state: State) -> None:
        self._visited[state.cwd, state.get("HOME")] = None

    def _note(self, program: str, args: list[str], state: State) -> None:
        note_operands(program, args, state.cwd, self.home, self.found)

    def _output_of(self, script: Node, state: State) -> Value | None:
        self.printed = None
        self.run(script, [state])
        return self.printed if isinstance(script, Simple) else None

    def _printed(self, words: list[Value], state: State, stdin: Value | None) -> Value | None:
        if not words or words[0].text not in _PRINTERS or words[0].text in self._functions:
            return None
        texts = _texts(words)
        if texts == ["cat"]:
            return stdin
        if texts == ["pwd"] and state.cwd.startswith("/"):
            return Value(state.cwd)
        if texts[0] in ("echo", "printf"):
            # Shells differ in what these print, so it is followed and still counts as unknown.
            return Value(" ".join(texts[1:]).replace("\\n", "\n"), known=False)
        return None


def is_inert(texts: list[str]) -> bool:
    """It leaves the shell as it is, runs nothing else, and prints nothing that is known."""
    name = texts[0]
    return not (name in _FOLLOWED or "=" in name or "/" in name) and runs_nothing(name, texts[1:])


def note_inert(texts: list[str], cwd: str, home: str, found: Findings) -> None:
    found.spend(2 * len(texts), chars=sum(map(len, texts)))
    found.commands[tuple(texts)] = None
    _note_arguments(texts[0], texts[1:], cwd, home, found)


def _note_arguments(program: str, args: list[str], cwd: str, home: str, found: Findings) -> None:
    note_operands(program, args, cwd, home, found)
    for name in changed_files(program, args, home):
        found.writes[note_file(name, cwd, home, found)] = None


def _texts(values: list[Value]) -> list[str]:
    return [value.text for value in values]


def _changed(before: State, after: State) -> list[str]:
    return [name for name, _ in set(before.variables) ^ set(after.variables)]


def _diverts(node: Simple) -> bool:
    return any(r.descriptor or not r.operator.startswith("<<") for r in node.redirects)


def _is_standard_input(redirect: Redirect) -> bool:
    if redirect.descriptor:
        return not redirect.descriptor.strip("0")
    return redirect.operator.startswith("<")


def _is_descriptor(text: str) -> bool:
    return text == "-" or text.removesuffix("-").isdigit()


def _reads(script: str) -> bool:
    return any(line.split()[:1] in (["read"], ["dd"]) for line in script.splitlines())
