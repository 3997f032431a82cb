"""What frames mean for the index. Frames go in and rows come out; there is no I/O here.

Every entry becomes a row of `entries`. Only a kind that also changes an agent or an invocation
needs a line in `_EFFECTS`.
"""

import bisect
from collections.abc import Callable, Sequence
from typing import Any

from perdure_contracts import entries as e
from perdure_contracts.frames import Head
from perdure_oplog.batch import AgentRow, Batch, InvocationRow, Progress, bigint, reason_bytes


def project(batch: Batch, agent: AgentRow, head: Head, entries: Sequence[e.Entry]) -> None:
    """Take an agent's next frame, which has been checked."""
    batch.frames += 1
    agent.sequence, agent.hash, agent.length = head
    for entry in entries:
        agent.updated_at = bigint(entry.at)
        batch.add_entry(agent, entry)
        if effect := _EFFECTS.get(entry.kind):
            effect(batch, agent, entry)


# The agent


def _create(_: Batch, agent: AgentRow, entry: e.Create | e.Fork) -> None:
    agent.deleted, agent.created_at = False, bigint(entry.at)
    _revise(agent, entry.index, entry.revision.encode())


def _claim(_: Batch, agent: AgentRow, entry: e.Claim) -> None:
    agent.executor = entry.executor.encode()


def _park(_: Batch, agent: AgentRow, entry: e.Park) -> None:
    agent.parked, agent.interrupted = reason_bytes(entry.reason), entry.by is not None


def _resume(_: Batch, agent: AgentRow, entry: e.Resume | e.Branch) -> None:
    agent.parked, agent.interrupted = None, False


def _update(_: Batch, agent: AgentRow, entry: e.Update) -> None:
    _revise(agent, entry.index, entry.revision.encode())


def _revise(agent: AgentRow, index: int, revision: bytes) -> None:
    if agent.revisions[-1:] != [revision]:
        agent.revisions.append(revision)
        agent.revised_at.append(index)


def _snapshot(batch: Batch, agent: AgentRow, entry: e.Snapshot) -> None:
    agent.warning = None
    batch.chores[agent.agent] = entry.index


def _unsaved(_: Batch, agent: AgentRow, entry: e.Unsaved) -> None:
    agent.warning = reason_bytes(entry.reason)


def _revert(batch: Batch, agent: AgentRow, entry: e.Revert) -> None:
    if earlier := bisect.bisect_left(agent.revised_at, entry.to):
        _revise(agent, entry.index, agent.revisions[earlier - 1])
    _branch(batch, agent, entry)


def _fork(batch: Batch, agent: AgentRow, entry: e.Fork) -> None:
    _create(batch, agent, entry)
    _branch(batch, agent, entry)


def _branch(batch: Batch, agent: AgentRow, entry: e.Revert | e.Fork) -> None:
    _resume(batch, agent, entry)
    _end_all(batch, agent, entry)
    if invoke := continued(entry):
        _invoke(batch, agent, invoke)
        _begin(batch, agent, e.Begin(index=entry.index, invocation=entry.index))


def continued(branch: e.Branch) -> e.Invoke | None:
    """The invocation that goes on after a revert or a fork, as if it were accepted there."""
    if branch.key is None:
        return None
    return e.Invoke(
        index=branch.index,
        at=branch.at,
        key=branch.key,
        method=branch.method or "",
        caller=branch.by,
        args="{}",
        digest="",
    )


def _delete(batch: Batch, agent: AgentRow, entry: e.Delete) -> None:
    _end_all(batch, agent, entry)
    fresh = AgentRow(agent.agent, *agent.head, entry.index + 1, True, executor=agent.executor)
    vars(agent).update(vars(fresh))
    batch.chores[agent.agent] = entry.index


# Invocations and calls


def _invoke(batch: Batch, agent: AgentRow, entry: e.Invoke) -> None:
    agent.invocations += 1
    agent.unfinished.append(entry.index)
    texts = entry.key.encode(), entry.method.encode(), entry.caller.encode()
    batch.invocations.append(InvocationRow(agent.agent, entry.index, *texts, bigint(entry.at)))


def _begin(batch: Batch, agent: AgentRow, entry: e.Begin) -> None:
    if entry.invocation in agent.unfinished:
        agent.running = entry.invocation
        batch.progress[agent.agent, entry.invocation] = Progress("running", began=entry.index)


def _finish(batch: Batch, agent: AgentRow, entry: e.Finish) -> None:
    _end_invocation(batch, agent, entry.invocation, entry, entry.outcome)


def _cancel(batch: Batch, agent: AgentRow, entry: e.Cancel) -> None:
    if entry.invocation != agent.running:
        _end_invocation(batch, agent, entry.invocation, entry, "cancelled")


def _end_all(batch: Batch, agent: AgentRow, entry: e.Entry) -> None:
    for index in list(agent.unfinished):
        _end_invocation(batch, agent, index, entry, "cancelled")


def _end_invocation(batch: Batch, agent: AgentRow, index: int, last: e.Entry, outcome: str) -> None:
    if index in agent.unfinished:
        agent.unfinished.remove(index)
        if index == agent.running:
            agent.running = None
        began = batch.progress.get((agent.agent, index), Progress("queued")).began
        batch.progress[agent.agent, index] = Progress(outcome, bigint(last.at), began, last.index)
        batch.close_span(agent, index, last)


def _end(batch: Batch, agent: AgentRow, entry: e.End) -> None:
    if 0 <= entry.start < entry.index:
        batch.close_span(agent, entry.start, entry)


_EFFECTS: dict[str, Callable[[Batch, AgentRow, Any], None]] = {
    "create": _create,
    "claim": _claim,
    "park": _park,
    "resume": _resume,
    "update": _update,
    "snapshot": _snapshot,
    "unsaved": _unsaved,
    "revert": _revert,
    "fork": _fork,
    "delete": _delete,
    "invoke": _invoke,
    "begin": _begin,
    "finish": _finish,
    "cancel": _cancel,
    "end": _end,
}
