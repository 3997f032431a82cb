"""How long a held call waits, and what happens if nobody answers."""

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_contracts.policy import Settings
from perdure_contracts.rules import Terms, Verdict


def terms_of(verdict: Verdict, settings: Settings, now: Instant) -> Terms:
    """The first ask to run out and block ends the hold, or else the last to run out."""
    waits = [
        (ask.wait or settings.wait, ask.on_timeout or settings.on_timeout) for ask in verdict.asks
    ]
    blocking = [seconds for seconds, on_timeout in waits if on_timeout == "block"]
    seconds = min(blocking) if blocking else max(seconds for seconds, _ in waits)
    return Terms(
        asks=verdict.asks,
        revision=verdict.revision,
        until=min(now + int(seconds * SECOND), limits.LAST_INSTANT),
        on_timeout="block" if blocking else "allow",
    )
