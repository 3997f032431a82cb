"""Taking a stream's frames into a batch, and with them any that were trimmed before we came."""

import contextlib
import logging
import time
from collections.abc import Iterable, Mapping, Sequence

from perdure_bus.logstore import LogStore, head_before
from perdure_bus.messages import Stored
from perdure_contracts import limits
from perdure_contracts.entries import Delete
from perdure_contracts.frames import BrokenChain, NewerFormat, follow
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal
from perdure_oplog.batch import AgentRow, Batch, reason_bytes
from perdure_oplog.projection import project

log = logging.getLogger(__name__)

_FULL_ENTRIES = 10_000
_READING_SECONDS = 2
"""Then what has been read is stored. On a cluster, each broken chain takes longer to be sure of."""


def agents_of(frames: Iterable[Stored]) -> dict[str, str]:
    """Agents' ids, by subject."""
    subjects = {frame.subject for frame in frames}
    return {subject: name for subject in subjects if (name := _agent_of(subject))}


async def take(
    batch: Batch, frames: Sequence[Stored], names: Mapping[str, str], logs: LogStore
) -> int:
    """Return the sequence up to which the stream is now in the batch.

    An archive may be far larger than a batch. Then it takes several to get past one frame.
    """
    deadline = time.monotonic() + _READING_SECONDS
    for frame in frames:
        if frame is not frames[0] and time.monotonic() >= deadline:
            return frame.sequence - 1
        if (name := names.get(frame.subject)) is None:
            continue
        agent = batch.agents.get(name) or batch.agents.setdefault(name, AgentRow(name))
        if agent.damage is None:
            try:
                await _take_up_to(batch, agent, frame, logs, deadline)
            except (BrokenChain, NewerFormat) as error:
                agent.damage = reason_bytes(str(error))
        if agent.damage is not None:
            _take_tombstone(batch, agent, frame)
        elif agent.sequence < frame.sequence:
            return frame.sequence - 1
    return frames[-1].sequence


async def _take_up_to(
    batch: Batch, agent: AgentRow, frame: Stored, logs: LogStore, deadline: float
) -> None:
    if agent.sequence >= frame.sequence:
        return
    try:
        project(batch, agent, *follow(agent.head, frame.sequence, frame.body, frame.stated_hash))
    except BrokenChain:
        # A read finds what was trimmed, and raises again if the gap is real.
        missed = logs.read(AgentId.parse(agent.agent), agent.head, batch=1)
        async with contextlib.aclosing(missed):
            async for head, entries in missed:
                project(batch, agent, head, entries)
                if head.sequence >= frame.sequence or _is_full(batch, deadline):
                    return
        raise


def _take_tombstone(batch: Batch, agent: AgentRow, frame: Stored) -> None:
    """A tombstone counts even after a break in the chain, since all before it is to go."""
    if before := head_before(frame):
        with contextlib.suppress(BrokenChain):
            head, entries = follow(before, frame.sequence, frame.body, frame.stated_hash)
            if any(isinstance(entry, Delete) for entry in entries) and (
                agent.length <= before.length < 2**62
            ):
                project(batch, agent, head, entries)


def _is_full(batch: Batch, deadline: float) -> bool:
    is_large = len(batch.entries) >= _FULL_ENTRIES or batch.size >= limits.MESSAGE_BYTES
    return is_large or time.monotonic() >= deadline


def _agent_of(subject: str) -> str | None:
    try:
        agent = AgentId.from_subject(subject).checked()
    except (TypeError, Refusal):
        agent = None
    if agent and agent.subject == subject:
        return str(agent)
    log.warning("%r is no agent's subject, so its messages are not indexed", subject)
    return None
