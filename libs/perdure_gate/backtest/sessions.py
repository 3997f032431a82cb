"""How a session would have stood under the draft, as a difference from how it did stand.

The record gives each call's real labels and containment. So only a session in which a verdict has
set a label or a lockdown needs any memory, and what it had before the period needs none.
"""

from dataclasses import dataclass, field
from typing import Any

from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Verdict

_LOCKED = Verdict(
    action="block", contained="lockdown", reason="The draft would have locked this session down."
)


@dataclass(slots=True)
class Earned:
    """What one set of rules has done to a session within the period."""

    labels: dict[str, str] = field(default_factory=dict)
    """Each with the id of the call that first earned it."""
    is_locked: bool = False

    def note(self, verdict: Verdict, call_id: str, had: tuple[str, ...]) -> None:
        for label in verdict.labels:
            if label not in had:
                self.labels.setdefault(label, call_id)
        self.is_locked |= verdict.action == "lockdown"

    def before(self, index: int) -> dict[str, str]:
        """A durable agent's call has the index of its Start for an id."""
        return {
            label: call_id
            for label, call_id in self.labels.items()
            if call_id.isdecimal() and int(call_id) < index
        }


@dataclass(slots=True)
class Standing:
    recorded: Earned = field(default_factory=Earned)
    draft: Earned = field(default_factory=Earned)

    def labels(self, call: Call, call_id: str) -> tuple[str, ...]:
        """A label is never held against the call that earned it."""
        recorded, draft = self.recorded.labels, self.draft.labels
        kept = {each for each in call.session.labels if each in draft or each not in recorded}
        gained = {each for each, by in draft.items() if each not in recorded and by != call_id}
        return tuple(sorted(kept | gained))

    def containment(self, recorded: Verdict) -> Verdict | None:
        """The verdict on a call that would not have reached the draft's rules."""
        if recorded.contained:
            is_spared = self.recorded.is_locked and not self.draft.is_locked
            return None if is_spared and recorded.contained == "lockdown" else recorded
        return _LOCKED if self.draft.is_locked and not self.recorded.is_locked else None


class Sessions(dict[str, Standing]):
    def __missing__(self, session: str) -> Standing:
        if len(self) >= limits.BACKTEST_SESSIONS:
            raise Refusal(
                Code.TOO_LARGE,
                f"The draft's labels or lockdowns differ in over {limits.BACKTEST_SESSIONS:,} "
                "sessions. Backtest a shorter period.",
            )
        return self.setdefault(session, Standing())

    def settle(self, session: str) -> None:
        """Forget one in which both sets of rules have done the same. The record then has it all."""
        if (standing := self[session]).recorded == standing.draft:
            del self[session]

    def follow(self, event: dict[str, Any]) -> None:
        """For an event of the kind `agent` or `containment`."""
        session, action = event.get("session", ""), event.get("action")
        source = event.get("name", "") if action == "forked" else session
        if (standing := self.get(source)) is None:
            return
        if action in ("forked", "reverted"):
            to, now = event.get("details", {}).get("to", 0), self[session]
            now.recorded.labels = standing.recorded.before(to)
            now.draft.labels = standing.draft.before(to)
        elif action == "deleted":
            standing.recorded.labels, standing.draft.labels = {}, {}
        elif event["kind"] == "containment" and event.get("name") == "lockdown":
            if action == "lifted":
                standing.recorded.is_locked = standing.draft.is_locked = False
            elif not event.get("by", "").startswith("rule:"):
                standing.recorded.is_locked = False  # A person's, which no draft undoes.
        self.settle(session)
