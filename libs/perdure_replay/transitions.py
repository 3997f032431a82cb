"""What each kind of entry does to an agent's state."""

import json
from collections import deque
from collections.abc import Callable
from typing import Any

from perdure_contracts import entries as e
from perdure_contracts.payloads import Failure
from perdure_replay import holdings
from perdure_replay.state import AgentState, Invocation, OpenCall, Unsnapshotted


def apply(state: AgentState, entry: e.Entry) -> None:
    """Entries must be those that count, in order. A snapshot that comes first must be inflated."""
    state.unsnapshotted.entries += 1
    if isinstance(entry, e.Event):
        state.last_event, state.sleep, state.crashes = (entry.index, entry.at), None, 0
    if transition := _TRANSITIONS.get(type(entry)):
        transition(state, entry)


# The agent


def _create(state: AgentState, entry: e.Create) -> None:
    state.created, state.deleted = entry, False
    state.agent, state.born = entry.agent, entry.index
    state.incarnation, state.revision = entry.incarnation, entry.revision
    state.unsnapshotted = Unsnapshotted(entry.at)


def _snapshot(state: AgentState, entry: e.Snapshot) -> None:
    if state.created is None:
        assert isinstance(entry.kept, str)
        _restore(state, e.Kept.model_validate_json(entry.kept))
    state.invocations = {key: each for key, each in state.invocations.items() if not each.finish}
    state.has_receipts = True
    state.unsnapshotted = Unsnapshotted(entry.at)


def _restore(state: AgentState, kept: e.Kept) -> None:
    state.created, state.agent, state.born = kept.create, kept.agent, kept.born
    state.incarnation, state.revision, state.undone = kept.incarnation, kept.revision, kept.undone
    state.queue = deque(kept.queue)
    state.invocations = {each.key: Invocation(each.index, each.digest) for each in kept.queue}
    state.schedules = {schedule.id: schedule for schedule in kept.schedules}
    state.promises, state.holdings, state.labels = kept.promises, kept.holdings, kept.labels
    state.ever_held = [held.card for held in kept.holdings.cards]


def _unsaved(state: AgentState, entry: e.Unsaved) -> None:
    state.unsnapshotted = Unsnapshotted(entry.at)


def _revert(state: AgentState, entry: e.Revert) -> None:
    state.undone.append((entry.to, entry.index))
    # One whose time has passed has run already, or was dropped with the queue.
    state.schedules = {k: s for k, s in state.schedules.items() if s.cron or s.next > entry.at}
    _branch(state, entry)


def _fork(state: AgentState, entry: e.Fork) -> None:
    state.agent, state.born, state.deleted = entry.agent, entry.index, False
    state.undone, state.schedules = [], {}
    _branch(state, entry)
    state.invocations = {key: each for key, each in state.invocations.items() if not each.finish}


def _branch(state: AgentState, entry: e.Revert | e.Fork) -> None:
    for dropped in state.queue:
        del state.invocations[dropped.key]
    state.queue.clear()
    state.calls.clear()
    state.branch, state.incarnation, state.parked = entry, entry.incarnation, None
    if state.running:
        anew = {"index": entry.index, "at": entry.at, "awaited": None, "traceparent": None}
        state.running = state.running.model_copy(update=anew)
        state.invocations[state.running.key].index = entry.index
    _change_cards(state, entry)
    state.ever_held += [held.card for held in entry.holdings.cards]


def _delete(state: AgentState, _: e.Delete) -> None:
    blank = AgentState(deleted=True)
    for name in AgentState.__slots__:
        setattr(state, name, getattr(blank, name))


def _update(state: AgentState, entry: e.Update) -> None:
    state.revision = entry.revision


def _sleep(state: AgentState, entry: e.Sleep) -> None:
    state.sleep = entry


def _crash(state: AgentState, _: e.Crash) -> None:
    state.crashes += 1


def _park(state: AgentState, entry: e.Park) -> None:
    state.parked = entry


def _resume(state: AgentState, _: e.Resume) -> None:
    state.parked, state.crashes = None, 0


def _change_cards(state: AgentState, entry: e.Entry) -> None:
    state.holdings = holdings.after(state.holdings, entry)
    if isinstance(entry, e.Grant | e.Revoke):
        state.cards_changed = entry.index
    if isinstance(entry, e.Grant):
        state.ever_held.append(entry.card)


# Invocations


def _invoke(state: AgentState, entry: e.Invoke) -> None:
    state.invocations[entry.key] = Invocation(entry.index, entry.digest)
    state.queue.append(entry)
    if entry.schedule is not None:
        schedule = state.schedules.pop(entry.schedule)
        if entry.next:
            state.schedules[schedule.id] = schedule.model_copy(update={"next": entry.next})


def _begin(state: AgentState, entry: e.Begin) -> None:
    assert state.running is None
    state.running = state.queue.popleft()
    assert state.running.index == entry.invocation


def _finish(state: AgentState, entry: e.Finish) -> None:
    assert state.running
    state.invocations[state.running.key].finish = entry
    state.running = state.cancelling = None
    state.unsnapshotted.invocations += 1


def _cancel(state: AgentState, entry: e.Cancel) -> None:
    if state.running and state.running.index == entry.invocation:
        state.cancelling = "asked"
        return
    queued = next(each for each in state.queue if each.index == entry.invocation)
    state.queue.remove(queued)
    state.invocations[queued.key].finish = _never_ran(entry, entry.error)


def _abort(state: AgentState, _: e.Abort) -> None:
    state.cancelling = "delivered"


def _schedule(state: AgentState, entry: e.Schedule) -> None:
    state.schedules[entry.id] = entry


def _unschedule(state: AgentState, entry: e.Unschedule) -> None:
    schedule = state.schedules.pop(entry.id)
    if schedule.cron is None:
        state.invocations[schedule.id] = Invocation(
            schedule.index, schedule.digest, _never_ran(entry)
        )


def _never_ran(entry: e.Cancel | e.Unschedule, error: Failure | None = None) -> e.Finish:
    error = error or Failure.of("Cancelled", f"{entry.by} cancelled it before it began.")
    return e.Finish(index=entry.index, at=entry.at, outcome="cancelled", error=error)


def _complete(state: AgentState, entry: e.Complete) -> None:
    state.promises[entry.name] = entry.value


# Calls


def _start(state: AgentState, entry: e.Start) -> None:
    call = state.calls[entry.index] = OpenCall(entry)
    if entry.via == "promise":
        assert isinstance(entry.args, str)
        call.promise = json.loads(entry.args)["name"]


def _admit(state: AgentState, entry: e.Admit) -> None:
    state.calls[entry.start].admitted = True


def _wait(state: AgentState, entry: e.Wait) -> None:
    call = state.calls[entry.start]
    call.retry_at, call.admitted = entry.until, entry.accepted


def _setback(state: AgentState, entry: e.Setback) -> None:
    call = state.calls[entry.start]
    call.retry_at = entry.retry_at
    call.errors += entry.cause == "error"
    call.crashes += entry.cause == "crash"


def _defer(state: AgentState, entry: e.Defer) -> None:
    state.calls[entry.start].attempts = 0


def _attempt(state: AgentState, entry: e.Attempt) -> None:
    call = state.calls[entry.start]
    call.attempts, call.retry_at = entry.number, None


def _abandon(state: AgentState, entry: e.Abandon) -> None:
    state.calls[entry.start].abandoned = True


def _end(state: AgentState, entry: e.End) -> None:
    del state.calls[entry.start]


# Verdicts


def _judged(state: AgentState, entry: e.Judged) -> None:
    call, state.rules_revision = state.calls[entry.start], entry.verdict.revision
    if entry.stage == "call":
        call.verdict = entry.verdict
    if labels := set(entry.verdict.labels):
        for other in state.calls.values():
            if other is not call:
                other.own_labels -= labels
        call.own_labels |= labels.difference(state.labels)
        state.labels = tuple(sorted(labels.union(state.labels)))


def _hold(state: AgentState, entry: e.Held) -> None:
    state.calls[entry.start].hold = entry


def _ruled(state: AgentState, entry: e.Ruled) -> None:
    call = state.calls[entry.start]
    assert call.hold
    call.retry_at = None
    if entry.ruling.approved:
        call.approved, call.hold = (*call.approved, call.hold), None
    else:
        call.denial = entry.ruling


_TRANSITIONS: dict[type, Callable[[AgentState, Any], None]] = {
    e.Create: _create,
    e.Snapshot: _snapshot,
    e.Unsaved: _unsaved,
    e.Revert: _revert,
    e.Fork: _fork,
    e.Delete: _delete,
    e.Update: _update,
    e.Sleep: _sleep,
    e.Crash: _crash,
    e.Park: _park,
    e.Resume: _resume,
    e.Grant: _change_cards,
    e.Revoke: _change_cards,
    e.Lend: _change_cards,
    e.Recall: _change_cards,
    e.Invoke: _invoke,
    e.Begin: _begin,
    e.Finish: _finish,
    e.Cancel: _cancel,
    e.Abort: _abort,
    e.Schedule: _schedule,
    e.Unschedule: _unschedule,
    e.Complete: _complete,
    e.Start: _start,
    e.Admit: _admit,
    e.Wait: _wait,
    e.Setback: _setback,
    e.Defer: _defer,
    e.Attempt: _attempt,
    e.Abandon: _abandon,
    e.End: _end,
    e.Judged: _judged,
    e.Held: _hold,
    e.Ruled: _ruled,
}
