import json

import pytest

from tests.support.apps import unique

RULES = """\
# Caf\u00e9 rules\r
rules:
  - {id: %s, when: 'tool.name == "knife"', action: %s}
"""


@pytest.fixture
def rule_file(tmp_path):
    def write(rule, action="block"):
        path = tmp_path / f"{unique()}.yaml"
        path.write_bytes((RULES % (rule, action)).encode())
        return path

    return write


@pytest.fixture
def desk(run):
    name = f"Desk/{unique()} é/b"
    run("invoke", name, "note")
    return name


def test_rules_are_applied_compared_and_rolled_back(run, rule_file):
    strict, mild = rule_file(rule := unique()), rule_file(rule, "flag")
    first = run("rules", "apply", strict, "--note", "at first", "--json").json["revision"]
    assert "already in force" in run("rules", "apply", strict).out
    assert run("rules", "show").out.encode() == strict.read_bytes()
    change = f"~ {rule}\n    - action: block\n    + action: flag\n"
    assert run("rules", "diff", mild).out == change

    assert "by admin" in run("rules", "apply", mild, "--expect", first + 5, status=1).err
    said = run("rules", "apply", mild, "--expect", first).out
    assert said == f"Revision {first + 1} is in force: 1 changed.\n"
    assert run("rules", "diff", "--from", first).out == change
    assert run("rules", "diff", "--to", 0).out == f'- {rule}: flag when tool.name == "knife"\n'

    run("rules", "rollback", first)
    history = run("rules", "history", "--json").json
    assert [(each["revision"], each["restores"], each["note"]) for each in history[:3]] == [
        (first + 2, first, ""),
        (first + 1, None, ""),
        (first, None, "at first"),
    ]
    assert "at first" in run("rules", "history").out
    assert run("rules", "show", first + 1, "--json").json["rules"][0]["action"] == "flag"


def test_a_bad_rule_file_is_refused_by_its_name(run, rule_file, tmp_path):
    before = run("rules", "show", "--json").json
    bad = rule_file("r", "blok")
    assert f"{bad}:3" in run("rules", "apply", bad, status=1).err
    bad.write_bytes(b"\xff")
    assert "not UTF-8" in run("rules", "apply", bad, status=1).err
    assert "cannot be read" in run("rules", "diff", tmp_path / "absent", status=1).err
    assert "no revision 999" in run("rules", "rollback", 999, status=1).err
    assert run("rules", "show", "--json").json == before


def test_settings_change_one_at_a_time(run):
    reviewer = ("--reviewer-url", "http://model.invalid/v1", "--reviewer-model", "small")
    run("settings", "set", "--wait", "1h30m", "--safe", "look", "--safe", "kind:fetch")
    run("settings", "set", "--reviewer", "openai", *reviewer)
    shown = run("settings", "show", "--json").json
    assert (shown["wait"], shown["safe"]) == (5400, ["look", "kind:fetch"])
    assert (shown["reviewer"]["model"], shown["by"]) == ("small", "admin")
    assert "5400s" in run("settings", "show").out
    shown = run("settings", "set", "--reviewer", "off", "--safe", "", "--json").json
    assert (shown["wait"], shown["safe"], shown["reviewer"]) == (5400, [], None)


def test_the_jail_policy_is_set_from_a_file_and_replaced_whole(run, tmp_path):
    (file := tmp_path / "jail.yaml").write_text("deny_read: [.env]\nhosts: []")
    shown = run("settings", "set", "--jail", str(file), "--json").json["jail"]
    assert (shown["deny_read"], shown["hosts"]) == ([".env"], [])
    assert ".env" in run("settings", "show").out
    file.write_text("version: 1")
    shown = run("settings", "set", "--jail", str(file), "--json").json["jail"]
    assert (shown["deny_read"], shown["hosts"]) == ([], None)


def test_an_agent_is_contained_and_released_by_name(run, web, desk, monkeypatch):
    holder = {"name": unique(), "role": "approver"}
    with monkeypatch.context() as as_approver:
        as_approver.setenv("PERDURE_TOKEN", web.post("/v1/tokens", json=holder).json()["token"])
        assert "is quarantined" in run("contain", "quarantine", desk, "--note", "odd").out
        assert "note is not kept" in run("contain", "quarantine", desk, "--note", "also").err
        assert "--machine" in run("contain", "quarantine", "laptop", status=2).err
        assert "role admin" in run("contain", "lift", desk, status=1).err
    run("contain", "restrict", desk)
    assert holder["name"] in run("contain", "list").out

    assert "no longer quarantined" in run("contain", "lift", desk, "--only", "quarantine").out
    assert [each["measure"] for each in run("contain", "lift", desk, "--json").json] == ["restrict"]
    assert "under no containment" in run("contain", "lift", desk, status=1).err
    history = run("contain", "history", "--json").json
    assert [
        (e["measure"], e["lifted"], e["by"]) for e in history if e["name"] == f"desk/{desk}"
    ] == [
        ("restrict", True, "admin"),
        ("quarantine", True, "admin"),
        ("restrict", False, "admin"),
        ("quarantine", False, holder["name"]),
    ]
    assert "imposed" in run("contain", "history").out


def test_a_mistyped_name_does_not_pass_in_silence(run):
    name = f"Desk/{unique()}"
    assert "There is no agent" in run("contain", "quarantine", name, status=1).err
    assert 'Did you mean "Desk"' in run("contain", "lockdown", "Desc/a", status=1).err
    assert name not in run("contain", "list").out
    run("contain", "lockdown", name, "--force")
    assert name in run("contain", "list").out
    assert "not checked" in run("contain", "lockdown", "--session", unique()).err


@pytest.mark.parametrize(
    "command",
    [
        "contain lift",
        "contain restrict Desk/a --machine m",
        "contain quarantine --session s",
        "rules diff",
        "rules diff file --to 1",
        "settings set",
        "settings set --reviewer openai",
        "settings set --reviewer off --reviewer-model m",
    ],
)
def test_wrong_usage_exits_with_2(run, command):
    run(*command.split(), status=2)


@pytest.mark.parametrize(
    ("method", "route", "body", "fault"),
    [
        ("PATCH", "/v1/settings", {"wiat": 1}, "wiat"),
        ("PATCH", "/v1/settings", {"wait": True}, "wait"),
        ("POST", "/v1/containment/lift", {"scope": "agent", "name": "a", "only": "x"}, "only"),
        ("PUT", "/v1/rules?expected=1", {"rules": []}, "expected"),
        ("GET", "/v1/rules/history?cursor=x", None, "cursor"),
    ],
)
def test_what_a_route_would_have_to_ignore_is_refused(web, method, route, body, fault):
    response = web.request(method, route, json=body)
    assert (response.status_code, fault in response.json()["detail"]) == (422, True)


def test_the_policy_outlives_a_kill_of_everything_and_the_loss_of_its_key(run, stack, rule_file):
    run("rules", "apply", rule_file(unique()))
    run("contain", "quarantine", "--machine", unique())
    questions = (("rules", "show"), ("contain", "list"), ("settings", "show"))
    before = [run(*question, "--json").json for question in questions]
    stack.kill()
    secrets = stack.home / "secrets.json"
    secrets.write_text(json.dumps(json.loads(secrets.read_text()) | {"policy_key": "ab" * 32}))
    stack.up()
    assert [run(*question, "--json").json for question in questions] == before
    assert run("rules", "rollback", 0, "--json").json["revision"] == before[0]["revision"] + 1
    run("invoke", f"Desk/{unique()}", "note")
