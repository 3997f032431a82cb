"""What a workspace's changes add up to, and its verdict: containment first, then the rules."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

from perdure_contracts.calls import Call, Tool
from perdure_contracts.policy import (
    KIND,
    AnyChange,
    Containment,
    Lockdown,
    RuleSet,
    Scope,
    Settings,
    SettingsChange,
)
from perdure_contracts.rules import Measure, Verdict

if TYPE_CHECKING:
    from perdure_gate.rules import Rulebook

# The strictest first.
_EFFECTS: dict[Measure, str] = {
    "quarantine": "is quarantined, so every call is refused",
    "lockdown": "is locked down, so every call is refused",
    "restrict": "is restricted to the workspace's safe tools, and this is not one",
}


class Policy:
    def __init__(self, how_to_lift: Callable[[Containment], str] | None = None) -> None:
        self._how_to_lift = how_to_lift or _by_an_admin
        self.settings = Settings()
        self.settings_change: SettingsChange | None = None
        self.rule_set: RuleSet | None = None
        self._book: Rulebook | None = None
        self._contained: dict[tuple[Scope, str], dict[Measure, Containment]] = {}

    @property
    def revision(self) -> int:
        """Of the rules. 0 until some are applied."""
        return self._book.revision if self._book else 0

    @property
    def judges_results(self) -> bool:
        return self._book is not None and self._book.judges_results

    @property
    def scores_results(self) -> bool:
        """Whether a result is to get its injection score before it is judged."""
        return self.settings.injection_score and self._book is not None and self._book.reads_score

    @property
    def may_redact_by_call(self) -> bool:
        """Whether a call's own verdict can say that its result is to be redacted."""
        return self._book is not None and self._book.may_redact_by_call

    @property
    def searches_results(self) -> bool:
        """Whether a result is to get its findings before it is judged."""
        return self._book is not None and self._book.reads_findings

    @property
    def is_empty(self) -> bool:
        """Whether every call is allowed, so that nobody need prepare one."""
        return not (self._contained or (self._book and self._book.rules))

    @property
    def containment(self) -> list[Containment]:
        """What is in force."""
        return [each for measures in self._contained.values() for each in measures.values()]

    def contains(self, agent: str) -> bool:
        return ("agent", agent) in self._contained or ("session", agent) in self._contained

    def apply(self, change: AnyChange) -> None:
        """Rules that do not compile raise a `Refusal`, and change nothing."""
        match change:
            case RuleSet():
                # Imported late, since a workspace without rules need not wait for CEL.
                from perdure_gate.rules import Rulebook

                self._book, self.rule_set = Rulebook(change.rules, change.revision), change
            case SettingsChange():
                self.settings, self.settings_change = change.settings, change
            case Lockdown():
                self.apply(change.containment())
            case Containment(lifted=False):
                measures = self._contained.setdefault((change.scope, change.name), {})
                measures.setdefault(change.measure, change)
            case Containment(lifted=True):
                measures = self._contained.get((change.scope, change.name), {})
                measures.pop(change.measure, None)
                if not measures:
                    self._contained.pop((change.scope, change.name), None)

    def judge(self, call: Call) -> Verdict:
        if self._contained and call.result is None and (found := self._containing(call)):
            return Verdict(
                action="block",
                revision=self.revision,
                reason=f"This {found.scope} {_EFFECTS[found.measure]}. {self._how_to_lift(found)}",
                contained=found.measure,
            )
        return self._book.judge(call) if self._book else Verdict()

    def _containing(self, call: Call) -> Containment | None:
        """The strictest measure that refuses the call."""
        targets: list[tuple[Scope, str]] = [("machine", call.machine.name)]
        if call.source == "agent":
            targets.append(("agent", call.session.id))
        targets.append(("session", call.session.id))
        found = [self._contained[target] for target in targets if target in self._contained]
        strictest = next((on[each] for each in _EFFECTS for on in found if each in on), None)
        if strictest and strictest.measure == "restrict" and self._is_safe(call.tool):
            return None
        return strictest

    def _is_safe(self, tool: Tool) -> bool:
        # A server names its own tools, so none of them may pass for a kind or for another's tool.
        name = f"{tool.server}/{tool.name}" if tool.server else tool.name
        safe = self.settings.safe
        return f"{KIND}{tool.kind}" in safe or (name in safe and not name.startswith(KIND))


def _by_an_admin(found: Containment) -> str:
    option = "" if found.scope == "agent" else f"--{found.scope}="
    return f"An admin can lift that with `perdure contain lift {option}{shlex.quote(found.name)}`."
