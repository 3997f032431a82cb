import json
import re
import subprocess
import sys

import pytest

from perdure_guard.jail import wrapping
from perdure_guard.jail.wrapping import unwrap, wrap

COMMANDS = [
    "touch a",
    "echo 'a' \"$(touch a)\" `touch b` > c; }; touch d; {",
    "cat <<'END'\n'; touch a; '\nEND",
    "'done' a; 'if' b; '}' ; 'A=b' touch a",
    "touch 'a\nb' é \\\n c # '",
    "echo 'unclosed; touch a",
    "for f in *; do touch $f.a; done &",
    "cd $(touch a) && ls",
    "-- bash -c a",
    "time; touch a",
    r"echo '\' \\ \'; touch a \\",
]


@pytest.fixture(autouse=True)
def jail(tmp_path_factory, monkeypatch):
    """In place of `perdure`, a program that says what it was given."""
    program = tmp_path_factory.mktemp("a folder") / "perdure"
    words = "[os.environ['OLDPWD'] if word == '--in=-' else word for word in sys.argv[1:]]"
    program.write_text(f"#!{sys.executable} -S\nimport json, os, sys\nprint(json.dumps({words}))")
    program.chmod(0o755)
    monkeypatch.setattr(wrapping, "_PROGRAM", str(program))


def run(text, folder):
    return subprocess.run(["bash", "-c", text], cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("by_name", [False, True])
def test_the_text_reaches_the_jail_as_text_and_nothing_runs_outside(command, by_name, tmp_path):
    text = wrap(command, home="/a home", restricted=True, by_name=by_name)
    given = ["jail", "--restricted", "--home=/a home", "--", "bash", "-c", command]
    assert json.loads(run(text, tmp_path)) == given
    assert not any(tmp_path.iterdir())
    assert unwrap(text) == command


def test_the_client_still_sees_each_command():
    text = wrap("ls | sudo rm -r a; $TOOL", home="/h", restricted=False)
    assert text.startswith("false && ls && sudo rm -r a && rm -r a && ")
    assert " && eval 'ls | sudo rm -r a; $TOOL'; " in text


def test_the_client_still_sees_each_file_of_a_redirection():
    text = wrap("sort </etc/a >>'b c' 2>&1", home="/h", restricted=False)
    assert text.startswith("false && sort && false < /etc/a && false > 'b c'; ")


def test_a_first_cd_moves_the_clients_shell_but_not_the_jails_start(tmp_path):
    (tmp_path / "a b").mkdir()
    text = wrap("cd 'a b' && ls", home="/h", restricted=False)
    given, after = run(f"{text}; pwd", tmp_path).splitlines()
    assert json.loads(given)[2] == str(tmp_path)
    assert after == f"{tmp_path}/a b"
    assert unwrap(text) == "cd 'a b' && ls"
    assert wrap("cd ~/a", home="/h", restricted=False) is None
    assert wrap("cd a\ntouch b", home="/h", restricted=False)


@pytest.mark.parametrize("command", ["cd missing && ls || pwd", "cd a && ls && cd .."])
def test_a_cd_that_fails_or_is_undone_runs_the_command_and_moves_nothing(command, tmp_path):
    (tmp_path / "a").mkdir()
    text = wrap(command, home="/h", restricted=False)
    given, after = run(f"cd /; cd {tmp_path}; {text}; pwd", tmp_path).splitlines()
    assert json.loads(given)[2:-4] in ([], [str(tmp_path)])
    assert (json.loads(given)[-1], after) == (command, str(tmp_path))


def test_no_backslash_stands_where_fish_would_take_it_for_an_escape():
    text = wrap(r"echo '\' a\\b; touch a; \'", home="/h", restricted=False)
    assert not re.search(r"\\[\\']", text.replace(r'"\\"', ""))


def test_a_text_that_only_looks_wrapped_is_judged_whole():
    text = wrap("ls", home="/h", restricted=False)
    for forged in (text.replace("ls;", "ls; rm a;"), text.replace("/h", "$(rm a)"), f"{text} a"):
        assert unwrap(forged) == forged
