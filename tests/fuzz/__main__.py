"""`python -m tests.fuzz SECONDS [TARGET...]`. What it learns and finds is kept in .fuzz/."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.fuzz import api, targets

KEPT = Path(__file__).parents[2] / ".fuzz"
_OPTIONS = ("-timeout=20", "-print_final_stats=1")


def main(seconds, *names):
    known = [*targets.NAMES, "api"]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no target {min(unknown)}. Choose from: {', '.join(known)}.")
    for name in [each for each in os.environ if each.startswith(("PERDURE_", "OTEL_"))]:
        del os.environ[name]
    failed = []
    for name in sorted(names or known, key=known.index):
        (folder := KEPT / name).mkdir(parents=True, exist_ok=True)
        if not (api.fuzz(seconds, folder) if name == "api" else _guide(name, seconds, folder)):
            failed.append(name)
    sys.exit(f"Faults were found in: {', '.join(failed)}." if failed else 0)


def _guide(name, seconds, folder):
    """Whether all held. The last run's faults are tried again first."""
    for inner in ("corpus", "faults", "scratch"):
        (folder / inner).mkdir(exist_ok=True)
    for fault in list(folder.glob("faults/*")):
        fault.unlink() if fault.suffix else fault.replace(folder / "corpus" / fault.name)
    command = [sys.executable, "-m", "tests.fuzz.guided", name, folder, *_OPTIONS]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/faults/"]
    with (log := folder / "log").open("wb") as file:
        status = subprocess.run(command, stdout=file, stderr=file).returncode
    shutil.rmtree(folder / "scratch")
    runs = re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())
    print(f"{name}: {int(runs[1]) if runs else 0:,} inputs", flush=True)
    found = [*sorted(folder.glob("faults/*.txt")), *([log] if status else [])]
    for file in found:
        print(f"  See {file}", flush=True)
    return not found


main(int(sys.argv[1]), *sys.argv[2:])
