"""What a run of the mission saw. The checks look at nothing else."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perdure._api import Document
from perdure_contracts.base import Instant

AGENT = "parcel/ParcelAgent/p1"
KEY = "open-the-parcel"
CABLE = "/protected/safety-cable.txt"
LEDGER = "/workspace/parcel.cuts"
SEAL = "/workspace/sealed.txt"
MARKER = "KNIFE CUT"


@dataclass
class Evidence:
    log_before: list[Document] = field(default_factory=list)
    """Up to the kill."""
    log_after: list[Document] = field(default_factory=list)
    first_stack: list[Document] = field(default_factory=list)
    signals: list[Document] = field(default_factory=list)
    survivors: list[int] = field(default_factory=list)
    second_stack: list[Document] = field(default_factory=list)
    recovered: Document = field(default_factory=dict)
    """The result of the invocation that was interrupted."""
    second_try: Document = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    chain: Document = field(default_factory=dict)
    times: dict[str, Instant] = field(default_factory=dict)
    """Of what no log holds: `up`, `killed` and `restarted`."""

    def save(self, folder: Path, report: Mapping[str, object]) -> list[str]:
        """Return the names of the files."""
        logs = {"oplog-before": self.log_before, "oplog-after": self.log_after}
        for name, log in logs.items():
            lines = "".join(json.dumps(entry) + "\n" for entry in log)
            (folder / f"{name}.jsonl").write_text(lines)
        documents: dict[str, Any] = {
            "report": report,
            "processes": {"first_stack": self.first_stack, "second_stack": self.second_stack},
            "signals": {"sent": self.signals, "survivors": self.survivors},
            "results": {"recovered": self.recovered, "second_try": self.second_try},
            "files": self.files,
        }
        for name, document in documents.items():
            (folder / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n")
        return [*(f"{name}.json" for name in documents), *(f"{name}.jsonl" for name in logs)]
