"""Follows a script's tree through every state that the shell may be in.

A command takes a list of states and gives those in which it passed and those in which it failed.
No test is ever decided, so both ways out of every branch, and of every `cd`, are followed.
"""

from collections.abc import Callable, Iterable, Iterator

from perdure_contracts import limits
from perdure_gate.shell import syntax
from perdure_gate.shell.builtins import assign
from perdure_gate.shell.commands import Commands, is_inert, note_inert
from perdure_gate.shell.findings import Exhausted, Findings
from perdure_gate.shell.plain import lone_command, parse_plain
from perdure_gate.shell.state import Outcome, State, Value
from perdure_gate.shell.syntax import Node
from perdure_gate.shell.tokens import parse_what_fits


def follow(command: str | list[str], cwd: str, home: str, found: Findings) -> None:
    """Add what a script, or the words of one command, would run and name."""
    if isinstance(command, str) and (texts := lone_command(command)) and is_inert(texts):
        note_inert(texts, cwd, home, found)
        return
    state = State.first(cwd, Value(home))
    walk = _Walk(home, found)
    if isinstance(command, str):
        found.is_cut_short |= len(command) > limits.SHELL_CHARS
        # What a shell makes of a zero byte depends on how the text reaches it.
        found.opaque |= found.is_cut_short or "\0" in command
        text = command[: limits.SHELL_CHARS].replace("\0", "")
        walk.run(parse_plain(text) or parse_what_fits(text, found), [state])
    else:
        walk.execute([Value(word) for word in command], state, None)
    walk.finish(state)


class _Walk(Commands):
    def run(self, node: Node, states: list[State]) -> Outcome:
        states = self.distinct(states)
        try:
            self.found.spend()
            if isinstance(node, syntax.Simple):
                if len(states) == 1:
                    return self.simple(node, states[0], None)
                return _merged(self.simple(node, state, None) for state in states)
            with self.found.deeper():
                return self._compound(node, states)
        except Exhausted:
            self.found.opaque = True
            return Outcome(states, states)

    def distinct(self, states: list[State]) -> list[State]:
        """A shell that has exited is followed only if no other is: every command is listed."""
        if len(states) == 1:
            return states
        states = list(dict.fromkeys([state for state in states if not state.exited] or states))
        most = 1 if self.found.must_hurry else limits.SHELL_STATES
        self.found.opaque |= len(states) > most
        return states[:most]

    def _compound(self, node: Node, states: list[State]) -> Outcome:
        match node:
            case syntax.Sequence(steps):
                outcome = Outcome(states, states)
                for step in steps:
                    outcome = self.run(step, outcome.either)
                return outcome
            case syntax.Chain():
                return self._chain(node, states)
            case syntax.If():
                return self._if(node, states)
            case syntax.Redirected(body, redirects):
                for state in states:
                    self.redirect(redirects, state, None)
                passed, failed = self.run(body, states)
                return Outcome(passed, failed + states)
        states = self._whatever_its_status(node, states)
        return Outcome(states, states)

    def _whatever_its_status(self, node: Node, states: list[State]) -> list[State]:
        match node:
            case syntax.Negated(body):
                return self.run(body, states).either
            case syntax.While(condition, body):
                return self._repeat(states, lambda now: self._round(condition, body, now))
            case syntax.For():
                return [after for state in states for after in self._for(node, state)]
            case syntax.Case():
                return self._case(node, states)
            case syntax.Subshell(body):
                self.run(body, states)
            case syntax.Pipeline(stages):
                for state in states:
                    self._pipeline(stages, state)
            case syntax.Function(name, body):
                self.define(name, body)
        return states

    def _chain(self, node: syntax.Chain, states: list[State]) -> Outcome:
        passed, failed = self.run(node.first, states)
        for operator, step in node.rest:
            if operator == "&&":
                passed, also = self.run(step, passed)
                failed = self.distinct(failed + also)
            else:
                also, failed = self.run(step, failed)
                passed = self.distinct(passed + also)
        return Outcome(passed, failed)

    def _if(self, node: syntax.If, states: list[State]) -> Outcome:
        outcomes = []
        for condition, body in node.branches:
            passed, states = self.run(condition, states)
            outcomes.append(self.run(body, passed))
        return _merged([*outcomes, self.run(node.otherwise, states)])

    def _case(self, node: syntax.Case, states: list[State]) -> list[State]:
        for state in states:
            for word in node.words:
                self.expander(state).value(word)
        # One item may fall through to the next.
        for body in node.bodies:
            states = self.distinct(states + self.run(body, states).either)
        return states

    def _pipeline(self, stages: list[Node], state: State) -> None:
        piped = None
        for stage in stages:
            if isinstance(stage, syntax.Simple):
                self.simple(stage, state, piped)
                piped = self.printed
            else:
                self.run(stage, [state])
                piped = None

    def _round(self, condition: Node, body: Node, states: list[State]) -> list[State]:
        tested = self.until_jump(condition, states)
        return tested + self.until_jump(body, tested)

    def _for(self, node: syntax.For, state: State) -> list[State]:
        expander = self.expander(state)
        values = [value for word in node.words for value in expander.values(word)]
        for value in values:
            self.found.opaque |= not value.plain
        states = [state]

        def each(now: list[State]) -> list[State]:
            after = []
            for value in self._in_time(values, Value(f"${node.name}", known=False)):
                shift = len(node.name) + 1
                wildcard = None if value.wildcard is None else value.wildcard + shift
                assignment = Value(f"{node.name}={value.text}", value.known, wildcard)
                entered = [assign(one, assignment, self.found) for one in now]
                after += self.until_jump(node.body, entered)
            # Which value came last is not followed.
            return [one.set(node.name, None) for one in after]

        return self._repeat(states, each)

    def _in_time(self, values: list[Value], unknown: Value) -> Iterator[Value]:
        """A loop's values. `unknown` stands for those that there are no steps left for."""
        for value in values or [unknown]:
            if self.found.must_hurry:
                self.found.opaque = True
                yield unknown
                return
            yield value

    def _repeat(
        self, states: list[State], once: Callable[[list[State]], list[State]]
    ) -> list[State]:
        """Go round a loop until it leads to no new state."""
        seen = fresh = states
        for _ in range(limits.SHELL_ROUNDS):
            fresh = [state for state in self.distinct(once(fresh)) if state not in seen]
            if not fresh:
                return seen
            seen = seen + fresh
        self.found.opaque = True
        return seen


def _merged(outcomes: Iterable[Outcome]) -> Outcome:
    merged = Outcome([], [])
    for passed, failed in outcomes:
        merged.passed.extend(passed)
        merged.failed.extend(failed)
    return merged
