"""Which event an agent gets next."""

from perdure_contracts.base import Instant
from perdure_contracts.entries import Abort, Begin, End, Wake
from perdure_replay.state import AgentState


def next_event(
    state: AgentState, end: End | None, wake_at: Instant | None, now: Instant
) -> Abort | Begin | End | Wake | None:
    """`end` is the oldest result that the agent has not had, and `wake_at` its earliest timer."""
    if state.running and state.cancelling == "asked":
        return Abort()  # Ahead of results, of which a busy agent always has another.
    if end:
        return end
    if state.running is None:
        return Begin(invocation=state.queue[0].index) if state.queue else None
    return Wake() if wake_at is not None and wake_at <= now else None
