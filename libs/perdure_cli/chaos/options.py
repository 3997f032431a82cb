"""What a run is asked to do."""

import shlex
from pathlib import Path

from perdure_contracts.base import Contract


class Options(Contract):
    seed: int
    faults: int
    invocations: int
    only: list[str]
    without: list[str]
    local: bool
    namespace: str | None
    app: Path | None
    script: Path | None
    settle: float
    evidence: Path | None

    def command(self, faults_left_out: list[str]) -> str:
        """The command that repeats the run, also on a host that has more faults to offer."""
        words = ["perdure", "chaos", f"--seed={self.seed}", f"--faults={self.faults}"]
        for name in ("invocations", "namespace", "app", "script"):
            if value := getattr(self, name):
                words.append(f"--{name}={value}")
        if self.local:
            words.append("--local")
        if self.only:
            words.append(f"--only={','.join(self.only)}")
        if without := sorted({*self.without, *faults_left_out}):
            words.append(f"--without={','.join(without)}")
        return shlex.join(words)
