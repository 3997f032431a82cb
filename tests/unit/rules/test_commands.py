import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from perdure_cli.app import app
from perdure_contracts.problems import Refusal

RULES = """rules:
  - id: keys
    when: paths.exists(p, p.startsWith(user.home + "/.ssh/"))
    action: block
    examples: {match: [cat ~/.ssh/id], no_match: [ls]}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    return tmp_path / "rules.yaml"


def run(*args, **options):
    return CliRunner().invoke(app, ["rules", *map(str, args)], catch_exceptions=False, **options)


def line(command):
    return json.dumps({"tool": {"name": "Bash", "kind": "shell"}, "args": {"command": command}})


def test_check_answers_each_line_before_it_reads_the_next(file):
    command = [sys.executable, "-m", "perdure_cli", "rules", "check", file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def verdict(text):
            print(text, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert verdict('{"tool": {"name": "a"}}') == {"action": "allow", "rules": []}
        assert verdict(line("cat $HOME/.ssh/id"))["rules"] == ["keys"]
        assert verdict(line(f"cat {Path.home()}/.ssh/id"))["action"] == "block"
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (b'{"tool": hunter2', "Column 10 is not JSON"),
        (b'"\xff"', "not UTF-8"),
        (b"[" * 100_000, "nested too deep"),
        (b"[]", "A call is a JSON object"),
        (b"{}", "tool: Field required"),
        (b'{"tool": {"name": "a", "kind": "hunter2"}}', "tool.kind: Input should be 'shell'"),
        (b'{"tool": {"name": "a"}, "arg": {}}', 'Did you mean "args"?'),
    ],
    ids=range(7),
)
def test_check_answers_a_bad_line_with_a_block_and_goes_on(file, bad, fault):
    ran = run("check", file, input=b"\r\n" + bad + b"\r\n" + line("ls").encode())
    first, second = map(json.loads, ran.stdout.splitlines())
    assert (first["action"], second["action"], ran.exit_code) == ("block", "allow", 1)
    assert ran.stderr.startswith("Line 2: ")
    assert fault in first["error"]
    assert "hunter2" not in ran.output


def test_test_runs_the_examples(file):
    ran = run("test", file)
    assert (ran.exit_code, ran.stdout) == (0, "Rules: 1. Examples: 2. Failed: 0.\n")
    file.write_text(RULES.replace("[ls]", "[ls ~/.ssh/a]"))
    assert 'should not match "ls ~/.ssh/a"' in run("test", file).stdout
    ran = run("test", file, "--json")
    (failed,) = json.loads(ran.stdout)["failed"]
    assert (ran.exit_code, failed["rule"], failed["expected"]) == (1, "keys", "no_match")


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(Refusal, match=r"absent\.yaml cannot be read: No such file"):
        run("test", tmp_path / "absent.yaml")


def test_init_writes_rules_that_pass_their_examples_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("init").exit_code == 0
    tested = json.loads(run("test", "rules.yaml", "--json").stdout)
    assert tested["examples"] > tested["rules"] > 0
    assert tested["failed"] == []
    Path("rules.yaml").write_text("mine")
    with pytest.raises(Refusal, match=r"rules\.yaml is already there"):
        run("init")
    assert Path("rules.yaml").read_text() == "mine"
