"""The checks that hold for every app."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from perdure._api import Document
from perdure_cli.chaos.checks import Check
from perdure_cli.chaos.history import History, Operation, entries_of

AT_REST = ("idle", "running")
"""The statuses of an agent that has not stopped."""


def nothing_is_lost(history: History) -> Iterator[str]:
    endings = {agent: _endings(log) for agent, log in history.logs.items()}
    for operation in history.operations:
        if not (operation.acknowledged and operation.logged):
            continue
        known = endings.get(operation.agent, {})
        if operation.key not in known:
            yield f"{operation} was acknowledged, and is not in the log."
        elif operation.waits and not _agrees(operation, known[operation.key]):
            heard = f"{operation.outcome}, {operation.result!r}"
            yield f"The caller of {operation} heard {heard}. The log has {known[operation.key]}."


def _endings(log: list[Document]) -> dict[str, Document | None]:
    """How each invocation ended, by its key."""
    ended = {entry["invocation"]: entry for entry in entries_of(log, "cancel")}
    ended |= {entry["invocation"]: entry for entry in entries_of(log, "finish")}
    return {entry["key"]: ended.get(entry["index"]) for entry in entries_of(log, "invoke")}


def _agrees(operation: Operation, ending: Document | None) -> bool:
    if ending is None or (operation.outcome == "ok") != (ending.get("outcome") == "ok"):
        return False
    # A large result is not in the entry.
    return operation.outcome != "ok" or ending.get("result", operation.result) == operation.result


def one_history(history: History) -> Iterator[str]:
    for agent, reason in history.unreadable.items():
        yield f"The log of {agent} cannot be read to its end. {reason}"
    for agent, log in history.logs.items():
        for place, entry in enumerate(log, log[0]["index"] if log else 0):
            if entry["index"] != place:
                yield f"The log of {agent} has entry {entry['index']} where {place} belongs."
                break
        for key, times in Counter(entry["key"] for entry in entries_of(log, "invoke")).items():
            if times > 1:
                yield f"{agent} accepted the key {key} {times} times."


def one_end(history: History) -> Iterator[str]:
    for agent, log in history.logs.items():
        for closer, field, opener in (
            ("end", "start", "start"),
            ("finish", "invocation", "invoke"),
        ):
            opened = {entry["index"] for entry in entries_of(log, opener)}
            for index, times in Counter(e[field] for e in entries_of(log, closer)).items():
                if index not in opened:
                    yield f"{agent} has a `{closer}` for entry {index}, which is no `{opener}`."
                elif times > 1:
                    yield f"Entry {index} of {agent} has {times} `{closer}` entries."


def everything_finishes(history: History) -> Iterator[str]:
    for injection in history.injections:
        if injection.error:
            yield f"Fault {injection.number}, {injection.fault}, did not heal. {injection.error}"
    for operation in (*history.operations, *history.finals.values()):
        if operation.outcome == "pending":
            yield f"{operation} was never answered."
        elif operation.outcome == "refused":
            yield f"{operation} was refused. {operation.result}"
    for agent, log in history.logs.items():
        yield from (f"{agent} {what}." for what in unfinished(log))
    for agent, summary in history.summaries.items():
        if summary["status"] not in AT_REST:
            yield f"{agent} is {summary['status']}. {summary['reason']}"


def unfinished(log: list[Document]) -> Iterator[str]:
    """The work that an agent has taken on and not done. A cron schedule is never done."""
    for key, ending in _endings(log).items():
        if ending is None:
            yield f"has not finished the invocation {key}"
    ended = {entry["start"] for entry in entries_of(log, "end")}
    for entry in entries_of(log, "start"):
        if entry["index"] not in ended:
            yield f"has no End for the Start at {entry['index']}"
    done = {entry.get("schedule") for entry in entries_of(log, "invoke")}
    done |= {entry["id"] for entry in entries_of(log, "unschedule")}
    for entry in entries_of(log, "schedule"):
        if entry["id"] not in done and "cron" not in entry:
            yield f"has not run the schedule {entry['id']}, due at {entry['next']}"


def index_is_level(history: History) -> Iterator[str]:
    for agent, log in history.logs.items():
        counted = {"entries": len(log), "invocations": len(list(entries_of(log, "invoke")))}
        summary: Document = history.summaries.get(agent) or defaultdict(int)
        for what, count in counted.items():
            if summary[what] != count and agent not in history.unreadable:
                yield f"The log of {agent} has {count} {what}, and the index {summary[what]}."


def recorded_once(history: History) -> Iterator[str]:
    if history.record_fault:
        yield f"The record does not verify. {history.record_fault}"
    for agent, log in history.logs.items():
        recorded = Counter(history.recorded.get(agent, ()))
        for entry in entries_of(log, "start"):
            if (times := recorded[str(entry["index"])]) != 1:
                yield f"The Start at {entry['index']} of {agent} is in the record {times} times."


def rebuilt_the_same(history: History) -> Iterator[str]:
    if history.rebuild is None:
        yield "The index gave no answers to compare."
        return
    before, after = history.rebuild.before, history.rebuild.after
    for question in sorted(before.keys() | after.keys()):
        if before.get(question) != after.get(question):
            yield f"After the database was dropped, {question} has another answer."


def damage_stops_its_agent(history: History) -> Iterator[str]:
    seen = {effect.name for effect in history.effects}
    for damage in history.damages:
        attempt = damage.attempt
        who = f"{attempt.agent}, whose log has {damage.how},"
        if attempt.acknowledged or damage.log_grew or not seen.isdisjoint(attempt.args["effects"]):
            yield f"{who} ran past the break."
        if damage.status != "corrupt":
            yield f"{who} is {damage.status or 'not listed'}, and should be corrupt."


CHECKS: dict[str, Check] = {
    "Nothing acknowledged is lost": nothing_is_lost,
    "Each agent has one history": one_history,
    "Each Start has at most one End": one_end,
    "Everything finishes after the heal": everything_finishes,
    "The index agrees with the logs": index_is_level,
    "The record verifies, and has each Start once": recorded_once,
}

CHECKS_OF_FAULTS: dict[str, dict[str, Check]] = {
    "drop-database": {"A dropped database is rebuilt to the same answers": rebuilt_the_same},
    "damage-frame": {"A damaged log stops its agent": damage_stops_its_agent},
}
"""Those that mean something only in a run with a certain fault."""
