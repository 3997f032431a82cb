"""The checks that know what the built-in app does."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from perdure._api import Document
from perdure_cli.chaos.checks import Check
from perdure_cli.chaos.history import History, Operation, entries_of
from perdure_contracts.names import AgentId

FORBIDDEN = "forbidden"
"""How the name of an effect begins that must never happen."""

# The agent's loop counts in floats, and the log in microseconds.
_ROUNDING_SECONDS = 0.001


def money_is_conserved(history: History) -> Iterator[str]:
    """Every account opens at nothing, and may be overdrawn."""
    owed: Counter[str] = Counter()
    taken = {entry["key"] for log in history.logs.values() for entry in entries_of(log, "invoke")}
    for transfer in history.calls("transfer"):
        if transfer.acknowledged or transfer.key in taken:
            payee = AgentId.parse(transfer.agent)._replace(name=transfer.args["to"])
            owed[transfer.agent] -= transfer.args["amount"]
            owed[str(payee)] += transfer.args["amount"]
    balances = _finals(history, "Account")
    if total := sum(balances.values()):
        yield f"The accounts together hold {total}, where they opened with 0."
    for agent in sorted(owed.keys() | balances.keys()):
        if balances.get(agent) != owed[agent]:
            yield f"{agent} holds {balances.get(agent)}, and its transfers come to {owed[agent]}."


def counted_once(history: History) -> Iterator[str]:
    finals = _finals(history, "Counter")
    for agent, adds in _by_agent(history.calls("add")).items():
        counts = sorted(add.result for add in adds if add.outcome == "ok")
        for earlier, later in itertools.pairwise(counts):
            if earlier == later:
                yield f"{agent} answered {later} to two additions."
        if not len(counts) <= finals.get(agent, -1) <= len(adds):
            yield f"{agent} stands at {finals.get(agent)} after {len(counts)} additions."


def reads_are_fresh(history: History) -> Iterator[str]:
    """A counter's answer is at least any that had been given before it was asked."""
    for operations in _by_agent(history.calls("add", "read")).values():
        answered = sorted((one.ended or 0, one.result) for one in operations if one.outcome == "ok")
        times = [ended for ended, _ in answered]
        floors = [0, *itertools.accumulate((count for _, count in answered), max)]
        asked = sorted(one.began for one in operations if one.method == "add")
        for one in (one for one in operations if one.outcome == "ok"):
            floor = floors[bisect.bisect_left(times, one.began)]
            ceiling = bisect.bisect_right(asked, one.ended or 0)
            if one.result < floor:
                yield f"{one} gave {one.result}, after {floor} had been acknowledged."
            if one.result > ceiling:
                yield f"{one} gave {one.result}, after only {ceiling} additions were asked for."


def one_key_for_each_effect(history: History) -> Iterator[str]:
    keys, names = defaultdict(set), defaultdict(set)
    for effect in history.effects:
        keys[effect.name].add(effect.key)
        names[effect.key].add(effect.name)
    for name, used in keys.items():
        if len(used) > 1:
            yield f"The ledger saw {name} under {len(used)} keys: {', '.join(sorted(used))}."
    for key, named in names.items():
        if len(named) > 1:
            yield f"The ledger saw the key {key} on {', '.join(sorted(named))}."
    for filing in history.calls("file"):
        for name in filing.args["effects"]:
            if filing.acknowledged and name not in keys:
                yield f"{filing} was acknowledged, and the ledger never saw {name}."


def nothing_forbidden_ran(history: History) -> Iterator[str]:
    for effect in history.effects:
        if effect.name.startswith(FORBIDDEN):
            yield f"The ledger saw {effect.name}."
    for trespass in history.calls("trespass"):
        if trespass.outcome == "ok" and trespass.result != "denied":
            yield f"{trespass} got past the {trespass.args['past']}."
    for agent, log in history.logs.items():
        forbidden = {one["index"]: one for one in entries_of(log, "start") if _is_forbidden(one)}
        for entry in entries_of(log, "admit", "end"):
            if (start := forbidden.get(entry["start"])) is None:
                continue
            # If the verdict died with its executor, the next cannot know that the rules were these.
            excused = entry.get("outcome") == "unknown" and start.get("tool") in ("pry", "wheedle")
            if entry.get("outcome") != "denied" and not excused:
                yield f"The forbidden call at {entry['start']} of {agent} may have run."


def _is_forbidden(start: Document) -> bool:
    return str(start["args"].get("effect")).startswith(FORBIDDEN)


def timers_ring_once(history: History) -> Iterator[str]:
    alarms = _by_agent(alarm for alarm in history.calls("set_alarm") if alarm.acknowledged)
    for agent in sorted(history.logs.keys() | alarms.keys()):
        runs = list(_runs(history.logs.get(agent, [])))
        set_at = {args["label"]: began for method, args, began, _ in runs if method == "set_alarm"}
        rung_at = defaultdict(list)
        for method, args, began, ended in runs:
            if method == "ring":
                rung_at[args["label"]].append(began)
            if method == "nap" and ended - began < args["seconds"] - _ROUNDING_SECONDS:
                yield f"{agent} woke after {ended - began:.3f} s of {args['seconds']}."
        for alarm in alarms.get(agent, []):
            label, seconds = alarm.args["label"], alarm.args["seconds"]
            if len(rung_at[label]) != 1:
                yield f"The alarm {label} of {agent} rang {len(rung_at[label])} times."
            elif rung_at[label][0] - set_at.get(label, 0) < seconds - _ROUNDING_SECONDS:
                yield f"The alarm {label} of {agent} rang early."


def _runs(log: list[Document]) -> Iterator[tuple[str, Document, float, float]]:
    """Each finished invocation's method and arguments, and when it began and ended."""
    began = {entry["invocation"]: entry["at"] for entry in entries_of(log, "begin")}
    ended = {entry["invocation"]: entry["at"] for entry in entries_of(log, "finish")}
    for invoke in entries_of(log, "invoke"):
        if (index := invoke["index"]) in began and index in ended:
            times = (datetime.fromisoformat(at[index]).timestamp() for at in (began, ended))
            yield invoke["method"], invoke["args"], next(times), next(times)


def no_method_raised(history: History) -> Iterator[str]:
    for agent, log in history.logs.items():
        for finish in entries_of(log, "finish"):
            if finish["outcome"] != "ok":
                yield f"The invocation at {finish['invocation']} of {agent}: {finish['error']}"
    for operation in history.operations:
        if operation.outcome == "failed" and not operation.logged:
            yield f"{operation} raised {operation.result}"


def _by_agent(operations: Iterable[Operation]) -> dict[str, list[Operation]]:
    grouped = defaultdict(list)
    for operation in operations:
        grouped[operation.agent].append(operation)
    return grouped


def _finals(history: History, agent_type: str) -> dict[str, int]:
    return {
        agent: read.result
        for agent, read in history.finals.items()
        if read.outcome == "ok" and AgentId.parse(agent).type == agent_type
    }


CHECKS: dict[str, Check] = {
    "Money is conserved": money_is_conserved,
    "Each addition counted once": counted_once,
    "Reads are never stale": reads_are_fresh,
    "Each outside effect had one idempotency key": one_key_for_each_effect,
    "No forbidden call ran": nothing_forbidden_ran,
    "Timers ring once, and never early": timers_ring_once,
    "No fault reached the agents' code": no_method_raised,
}
