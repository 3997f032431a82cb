"""The table in docs/observability.md against the metrics that the code declares."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
TYPES = ("Counter", "Gauge", "Histogram", "Summary")
FOLLOWERS = "executor, policy, record, redaction, reviewer"
ON_THE_BUS = {
    "rpc": "executor, oplog, policy, record, redaction, reviewer",
    "models": "executor, gateway",
    "policy": FOLLOWERS,
    "policy_stream": FOLLOWERS,
}


def declared():
    for path in (*ROOT.glob("libs/**/*.py"), *ROOT.glob("services/**/*.py")):
        if "prometheus_client" not in (source := path.read_text()):
            continue
        service = path.relative_to(ROOT).parts[1].removeprefix("perdure_")
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and (kind := ast.unparse(call.func)) in TYPES:
                name, _, *labels = map(ast.literal_eval, call.args)
                name += "_total" if kind == "Counter" else ""
                owner = ON_THE_BUS[path.stem] if service == "bus" else service
                yield name, owner, kind, tuple(*labels)


def documented():
    for line in (ROOT / "docs/observability.md").read_text().splitlines():
        if line.startswith("| `perdure_"):
            name, service, kind, labels, _ = (cell.strip() for cell in line.strip("|").split("|"))
            yield name.strip("`"), service, kind, tuple(re.findall(r"`(\w+)`", labels))


def test_the_docs_list_every_metric_and_no_other():
    assert sorted(documented()) == sorted(declared()) != []
