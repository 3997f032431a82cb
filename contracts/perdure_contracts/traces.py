"""W3C trace ids that follow from the log, so that a trace is the same on every executor."""

import hashlib
import re

from perdure_contracts.entries import Invoke

TRACEPARENT = r"^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"


def is_traceparent(text: str) -> bool:
    return bool(re.fullmatch(TRACEPARENT, text)) and "0" * 16 not in (text[3:19], text[36:52])


def trace_id(agent: str, invoke: Invoke) -> str:
    """The caller's trace if it sent one, or else one of the invocation's own."""
    if invoke.traceparent:
        return invoke.traceparent[3:35]
    return hashlib.sha256(f"trace {agent} {invoke.index} {invoke.at}".encode()).hexdigest()[:32]


def span_id(agent: str, index: int) -> str:
    """Of the invocation or the call that begins with this entry."""
    return hashlib.sha256(f"span {agent} {index}".encode()).hexdigest()[:16]


def traceparent(agent: str, invoke: Invoke, start: int) -> str:
    """What a call passes on, so that the work which it causes joins its trace."""
    return f"00-{trace_id(agent, invoke)}-{span_id(agent, start)}-01"
