import ast
import re
from pathlib import Path

from perdure_contracts import executor_api
from perdure_contracts.permissions import USERS, nats_users

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "guarantees.md").read_text()


def rows_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"^\| (.*) \|$", section, re.MULTILINE)[1:]


def test_each_outage_names_its_own_test_and_each_such_test_has_a_row():
    module = ast.parse((ROOT / "tests" / "chaos" / "test_outages.py").read_text())
    names = [node.name for node in module.body if isinstance(node, ast.AsyncFunctionDef)]
    named = [row.rpartition(" | ")[2].strip("`") for row in rows_under("When something is down")]
    assert named
    assert named == [name for name in names if name.startswith("test_without_")]


def test_each_nats_user_has_a_row():
    users = [row.partition(" | ")[0].strip("`") for row in rows_under("Who may do what on NATS")]
    assert sorted(users) == sorted(USERS)


def test_executors_may_ask_and_answer_every_one_of_their_endpoints():
    users = {user["user"]: user for user in nats_users(dict.fromkeys(USERS, "password"))}
    subjects = {endpoint.subject.format(executor="*") for endpoint in executor_api.ENDPOINTS}
    for act in ("publish", "subscribe"):
        assert subjects <= set(users["executor"]["permissions"][act]["allow"])
