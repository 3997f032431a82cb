"""What a run saw. The checks look at nothing else."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from perdure._api import Document

Outcome = Literal["pending", "ok", "accepted", "failed", "refused"]
"""`accepted` is all that a caller hears who does not wait. `failed` means the method raised."""


@dataclass(slots=True)
class Operation:
    """One invocation, as its caller saw it. Times are seconds on the caller's own clock."""

    agent: str
    method: str
    args: Document
    key: str = ""
    waits: bool = True
    logged: bool = True
    """Not so for a read-only method or an ephemeral agent."""
    began: float = 0
    ended: float | None = None
    outcome: Outcome = "pending"
    result: Any = None
    """What it returned, or else the error's text."""

    @property
    def acknowledged(self) -> bool:
        return self.outcome in ("ok", "accepted", "failed")

    def __str__(self) -> str:
        return f"{self.agent}.{self.method} (key {self.key})"


class Effect(NamedTuple):
    """One report to the outside ledger."""

    name: str
    key: str


@dataclass
class Injection:
    number: int
    fault: str
    began: float
    victim: str = ""
    healed: float | None = None
    error: str | None = None
    """Why it did not heal."""


@dataclass
class Damage:
    """What became of an agent whose log was damaged on purpose."""

    how: str
    attempt: Operation
    """An invocation that was made afterwards."""
    log_grew: bool
    status: str = ""


@dataclass
class Rebuild:
    """The index's answers, by question, before and after the database was dropped."""

    before: dict[str, Any]
    after: dict[str, Any]


@dataclass
class History:
    operations: list[Operation] = field(default_factory=list)
    injections: list[Injection] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    damages: list[Damage] = field(default_factory=list)
    logs: dict[str, list[Document]] = field(default_factory=dict)
    """By agent, as far as each could be read. Damaged agents have none here."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By agent: why its log could not be read to the end."""
    summaries: dict[str, Document] = field(default_factory=dict)
    """By agent: what the index says of it."""
    finals: dict[str, Operation] = field(default_factory=dict)
    """By agent: a read that was made once all had come to rest."""
    rebuild: Rebuild | None = None
    recorded: dict[str, list[str]] = field(default_factory=dict)
    """By agent: the `call_id` of each `call` entry in the record."""
    record_fault: str | None = "It was not read."
    """Why the record does not verify."""

    def calls(self, *methods: str) -> list[Operation]:
        return [operation for operation in self.operations if operation.method in methods]

    def save(self, folder: Path) -> None:
        entries = ({"agent_id": agent, **e} for agent, log in self.logs.items() for e in log)
        lines: dict[str, Iterable[object]] = {
            "operations": map(asdict, self.operations),
            "faults": map(asdict, self.injections),
            "effects": (effect._asdict() for effect in self.effects),
            "oplog": entries,
        }
        for name, values in lines.items():
            with (folder / f"{name}.jsonl").open("w") as file:
                file.writelines(json.dumps(value) + "\n" for value in values)
        rest = ("damages", "unreadable", "summaries", "finals", "rebuild", "recorded")
        ending = {name: getattr(self, name) for name in rest}
        (folder / "ending.json").write_text(json.dumps(ending, default=asdict, indent=2) + "\n")


def entries_of(log: list[Document], *kinds: str) -> Iterator[Document]:
    return (entry for entry in log if entry["kind"] in kinds)
