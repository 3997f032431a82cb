"""Every command here is only text for the parser. None is run."""

import json
from pathlib import Path

import pytest

from perdure_contracts.calls import Call, Tool, User
from perdure_gate.facts import facts_of

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").open()]


def facts(command, cwd="/work", home="/home/ann"):
    tool = Tool(name="Bash", kind="shell")
    return facts_of(Call(tool=tool, args={"command": command}, cwd=cwd, user=User(home=home)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"])
def test_the_facts_decide_each_reported_case(case):
    found = facts(case["command"], cwd="", home="")
    forced = any(
        c["program"] == "git" and {"push", "--force"} <= {*c["args"]} for c in found.commands
    )
    keys = any(path.startswith("/srv/keys/") for path in found.paths)
    assert ("block" if forced or keys else "ask" if found.opaque else "allow") == case["action"]
