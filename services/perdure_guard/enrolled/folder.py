"""All that belongs to one enrolment is in one folder, so that a rename joins or leaves."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from perdure_contracts.base import Contract
from perdure_guard.home import GuardHome


class Enrolment(Contract):
    version: Literal[1] = 1
    url: str
    authorities: str | None = None
    """In PEM: whom to trust for the gateway's certificate, in place of the system's list."""
    machine: str
    credential: str = Field(repr=False)
    policy_key: str = ""
    redaction_key: str = Field(default="", repr=False)
    scans_processes: bool


class Folder:
    def __init__(self, home: GuardHome, name: str = "workspace") -> None:
        self.home = home
        self.path = Path(home.file(name))
        self.enrolment = home.file(name, "enrolment.json")
        self.policy = home.file(name, "policy.json")
        self.receipt = home.file(name, "receipt.json")
        self.dropped = home.file(name, "dropped.json")
        self.full_mark = home.file(name, "spool-full")
        self.evidence = home.file(name, "rewritten.json")
        self.scan_mark = home.file(name, "scan-again")
        self.cut_off_mark = home.file(name, "cut-off")
        """It is there while the daemon cannot reach the gateway, so that nobody waits for that."""
        self.spool = self.path / "spool"
        self.key = self.path / "record.key"
        self.next_key = self.path / "next.key"

    @property
    def is_enrolled(self) -> bool:
        return os.path.exists(self.enrolment)

    def write(self, path: str, value: Contract) -> None:
        self.home.write(path, value.model_dump_json().encode())
