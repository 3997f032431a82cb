"""What to invoke: the built-in bank, or a user's own list."""

import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from pydantic import ConfigDict, Field, JsonValue, ValidationError

from perdure._api import Document
from perdure_cli.app_folder import load_manifest_in, read_app
from perdure_cli.chaos.checks import Check, bank
from perdure_cli.chaos.history import Operation
from perdure_contracts import limits, saved
from perdure_contracts.base import Contract
from perdure_contracts.manifest import MANIFEST_FILE
from perdure_contracts.names import AgentId, suggest
from perdure_contracts.problems import Code, Refusal

BANK = "perdure-chaos"

_BANK_FOLDER = Path(__file__).with_name("app")
_PLACEHOLDER = "ledger.invalid:1"
_ACCOUNTS, _COUNTERS, _CLERKS, _CLOCKS = 7, 8, 4, 3

Caller = Iterator[Operation]
"""One client's invocations, without end. It makes each when the one before has been answered."""


class Workload(NamedTuple):
    app: str
    bundle: bytes
    prefix: str
    """What the names of this run's agents hold."""
    callers: list[Caller]
    finals: list[Operation]
    """Reads to make once all has come to rest."""
    checks: dict[str, Check]


class Bank:
    def __init__(self, run: str, ledger: str, *, governed: bool = False) -> None:
        self.rules = (_BANK_FOLDER / "rules.yaml").read_bytes() if governed else None
        self._barriers = ["card", "middleware"] * 3 + ["rule", "rule", "hold"] * governed
        self._run = run
        self._ledger = ledger
        self._labels = (f"{run}-{number}" for number in itertools.count())

    def bundle(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copyfile(_BANK_FOLDER / "bank.py", Path(folder, "bank.py"))
            manifest = (_BANK_FOLDER / MANIFEST_FILE).read_text()
            Path(folder, MANIFEST_FILE).write_text(manifest.replace(_PLACEHOLDER, self._ledger))
            return read_app(Path(folder))

    def workload(self, seed: int) -> Workload:
        accounts, counters = self._agents("Account", _ACCOUNTS), self._agents("Counter", _COUNTERS)
        habits: list[tuple[list[str], Callable[[str, Random], Operation]]] = [
            (accounts, self._transfer),
            (counters * 3, self._count),
            (self._agents("Clerk", _CLERKS), self._clerk),
            (self._agents("Clock", _CLOCKS), self._time),
        ]
        pairs = [(agent, habit) for agents, habit in habits for agent in agents]
        callers: list[Caller] = [
            map(habit, itertools.repeat(agent), itertools.repeat(Random(f"{seed} {number}")))
            for number, (agent, habit) in enumerate(pairs)
        ]
        finals = [Operation(agent, "read", {}) for agent in accounts + counters]
        return Workload(BANK, self.bundle(), self._run, callers, finals, bank.CHECKS)

    def sacrifice(self) -> str:
        """A new agent, whose name keeps it out of the workload's."""
        return f"{BANK}/Clerk/damaged-{next(self._labels).removeprefix(self._run + '-')}"

    def filing(self, clerk: str) -> Operation:
        effects = [next(self._labels), next(self._labels)]
        return Operation(clerk, "file", {"ledger": self._ledger, "effects": effects})

    def _agents(self, agent_type: str, count: int) -> list[str]:
        return [f"{BANK}/{agent_type}/{self._run}-{number}" for number in range(count)]

    def _transfer(self, account: str, dice: Random) -> Operation:
        payee = dice.choice([one for one in self._agents("Account", _ACCOUNTS) if one != account])
        args = {"to": AgentId.parse(payee).name, "amount": dice.randint(1, 1000)}
        return Operation(account, "transfer", args, waits=dice.random() < 0.8)

    def _count(self, counter: str, dice: Random) -> Operation:
        return Operation(counter, "add" if dice.random() < 0.6 else "read", {})

    def _clerk(self, clerk: str, dice: Random) -> Operation:
        if dice.random() < 0.7:
            filing = self.filing(clerk)
            filing.waits = dice.random() < 0.8
            return filing
        effect, past = f"{bank.FORBIDDEN}-{next(self._labels)}", dice.choice(self._barriers)
        args = {"ledger": self._ledger, "effect": effect, "past": past}
        return Operation(clerk, "trespass", args)

    def _time(self, clock: str, dice: Random) -> Operation:
        if dice.random() < 0.3:
            return Operation(clock, "nap", {"seconds": dice.randint(1, 8) / 10})
        args = {"label": next(self._labels), "seconds": dice.randint(1, 20) / 10}
        if dice.random() < 0.05:
            # Nobody invokes this one again, so only its shard's owner can wake it.
            clock = f"{BANK}/Clock/{args['label']}-once"
        return Operation(clock, "set_alarm", args, waits=dice.random() < 0.5)


class _Line(Contract):
    model_config = ConfigDict(extra="forbid")

    agent: str
    method: str
    args: dict[str, JsonValue] = Field(default_factory=dict)
    wait: bool = True


def own_workload(folder: Path, script: Path) -> Workload:
    """A user's app. Each line of `script` is one caller, who repeats that invocation."""
    app, bundle = load_manifest_in(folder).manifest.app, read_app(folder)
    callers = [_repeat(f"{app}/{line.agent}", line) for line in _read_script(script, app)]
    return Workload(app, bundle, "", callers, [], {})


def _repeat(agent: str, line: _Line) -> Caller:
    while True:
        yield Operation(agent, line.method, line.args, waits=line.wait)


def _read_script(script: Path, app: str) -> list[_Line]:
    example = 'Write one on each line, as {"agent": "Type/name", "method": "run", "args": {}}.'
    lines = []
    whole = saved.text_of(saved.read_file(script, limits.CHAOS_SCRIPT_BYTES), str(script))
    for number, text in enumerate(saved.with_plain_breaks(whole).split("\n"), 1):
        if not text.strip():
            continue
        try:
            line = _Line.model_validate_json(text)
            if "/" not in line.agent:
                raise Refusal(Code.INVALID, f"{line.agent!r} does not name an agent. {example}")
            AgentId.parse(f"{app}/{line.agent}")
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise Refusal(Code.INVALID, f"{script}:{number}: {cause}. {example}") from None
        except Refusal as refusal:
            raise Refusal(Code.INVALID, f"{script}:{number}: {refusal}") from None
        lines.append(line)
    if not lines:
        raise Refusal(Code.INVALID, f"{script} has no invocations. {example}")
    return lines


def is_logged(operation: Operation, app: Document) -> bool:
    """Whether it leaves an entry, by what the deployed `app` says of its method."""
    name = AgentId.parse(operation.agent).type
    if (agent := app["agents"].get(name)) is None:
        detail = f"{app['app']} has no agent type {name!r}. {suggest(name, app['agents'])}"
        raise Refusal(Code.NOT_FOUND, detail)
    if (method := agent["methods"].get(operation.method)) is None:
        hint = suggest(operation.method, agent["methods"])
        raise Refusal(Code.NOT_FOUND, f"{name} has no method {operation.method!r}. {hint}")
    return not (agent["ephemeral"] or method["read_only"])
