"""The guard is a service, which the CLI knows only by name: each step is a process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from perdure_contracts.problems import Code, Refusal


def run(verb: str, home: Path | None = None, /, **arguments: Any) -> Any:
    """One of the verbs in `perdure_guard.__main__`."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "perdure_guard", verb],
        input=json.dumps(arguments).encode(),
        capture_output=True,
        env=os.environ | ({"PERDURE_HOME": str(home)} if home else {}),
    )
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(Code.INTERNAL, f"The guard has a fault: {last_words}")
    answer = json.loads(done.stdout)
    if "result" not in answer:
        raise Refusal(Code(answer["code"]), answer["detail"])
    return answer["result"]
