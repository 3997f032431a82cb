"""perdure redact, as a process."""

import json
import os
import subprocess
import sys

import pytest

from perdure_cli.stack.home import Home
from perdure_gate.redaction import PLACEHOLDER, Redactor
from tests.support.planted import as_text, one, planted

COMMAND = [sys.executable, "-m", "perdure_cli", "redact"]


@pytest.fixture
def env(tmp_path):
    others = {name: value for name, value in os.environ.items() if not name.startswith("PERDURE_")}
    return others | {"PERDURE_HOME": str(tmp_path / "home")}


def redact(env, data, *options):
    return subprocess.run([*COMMAND, *options], input=data, env=env, capture_output=True)


def test_it_uses_the_homes_key_and_keeps_all_other_bytes(env, tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    redactor = Redactor(home.secrets().redaction_key)
    data = b"\xff\0\r\n" + as_text(planted()).encode() + b"ordinary\r\n" * 200_000 + b"\x80"
    done = redact(env, data)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == redactor.data(data).value != data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_it_needs_no_home_and_takes_further_patterns(env, tmp_path, encoding):
    printed = json.loads(
        redact(
            env, "EMP-1 EMP-1".encode(encoding), "--pattern", r"employee=EMP-\d", "--json"
        ).stdout
    )
    first, second = printed["text"].split()
    assert (first, printed["findings"]) == (second, ["employee"])
    assert PLACEHOLDER.fullmatch(first)
    assert not (tmp_path / "home").exists()


def test_a_wrong_pattern_is_refused_before_anything_is_passed_on(env):
    done = redact(env, b"text", "--pattern", "id=(")
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr.startswith(b'RE2 refuses the pattern "id"')


def test_a_line_is_passed_on_while_the_input_stays_open(env):
    token, env["PERDURE_REDACTION_KEY"] = one("github_token").value, "k" * 32
    with subprocess.Popen(
        COMMAND, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(f"{token}\n".encode())
        process.stdin.flush()
        assert process.stdout.readline().decode() == Redactor("k" * 32).text(f"{token}\n").value
