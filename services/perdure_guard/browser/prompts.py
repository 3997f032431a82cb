"""One prompt, put through the gate: first as a call, then as a result that a model will read."""

from typing import Literal

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.calls import Call, Session, Tool
from perdure_guard.gate import Caller, verdicts
from perdure_guard.own_gate import OwnGate

# The extension can ask the user, and a prompt that a team must approve is sent again.
_CALLER = Caller(can_prompt=lambda: True, retries=True)


class Prompt(Contract):
    client: Literal["chatgpt", "claude-ai", "gemini-web"]
    session: str
    texts: list[str]
    """What was typed, and whatever was pasted beside it."""


class Answer(Contract):
    outcome: Literal["send", "ask", "refuse", "unchecked"]
    reason: str = ""
    """For the user, also where the prompt is only flagged or redacted."""
    texts: list[str] | None = None
    """What to send instead."""


async def judge(gate: OwnGate, prompt: Prompt) -> Answer:
    call = Call(
        source="browser",
        client=prompt.client,
        session=Session(id=prompt.session),
        tool=Tool(name="prompt", kind="other"),
        args={"text": "\n".join(prompt.texts)},
    )
    decision = await gate.judge(call, patience=limits.HOOK_HOLD_SECONDS, caller=_CALLER)
    if decision.outcome == "refuse":
        return Answer(outcome="refuse", reason=decision.reason)
    screened = await gate.screen(call, decision.ticket, prompt.texts)
    matched = [each for each in (decision.ticket.verdict, screened.verdict) if each and each.rules]
    reason = " ".join(["perdure:", *map(verdicts.explain, matched)]) if matched else ""
    if screened.outcome == "withheld":
        return Answer(outcome="refuse", reason=reason)
    texts = screened.value if screened.outcome == "redacted" else None
    return Answer(
        outcome="ask" if decision.outcome == "prompt" else "send", reason=reason, texts=texts
    )
