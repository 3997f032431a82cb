"""Each quick way through the shell's normaliser gives just what the long way does."""

import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.starter import listed
from perdure_contracts import limits
from perdure_gate.facts import facts_of
from perdure_gate.shell import memory, walk
from perdure_gate.shell.plain import parse_plain
from tests.support.shell_scripts import Scripts
from tests.unit.gate.shell.long_way import assert_alike, shell

PROGRAMS = """
ls rm cp git tar curl ssh grep find sed make npm uv docker sudo env bash cd echo cat export exit
eval time if then done ! { [[ [ x=1 ./run /bin/rm 'rm' "if" r'm' #c
"""
WORDS = r"""
a b/c /d ../e . .. // /f/../g /C:/h ~ ~/i *.py a/*/b {j,k} [l] -rf -C -o -x -- - -m --in-place -c
-delete -exec rebase checkout run exec x=y @m a:b h.example https://h.example/p file:///n 2 é #
'' "" 'o p' "q r" 's'"t"u '$v' "$v" $v `w` \; '\' "\" " '~' "*" /dev/tcp/h/1 fi }
"""
JOINTS = [" "] * 16 + [*"\t\n;|&<>()", "", " && ", " || ", " | ", "; ", " > ", " 2>&1 ", " >> "]
JOINTS += [" >&", " 2>", " >&-", " 12>", " &>", " <<", " >|", "|&", ";;", "\n\n", "\r"]

programs = st.sampled_from(PROGRAMS.split())
words = st.sampled_from(re.findall(r"""(?:'[^']*'|"[^"\n]* [a-z]"|\S)+""", WORDS))
simple = st.builds(
    lambda program, rest: program + "".join(map("".join, rest)),
    programs,
    st.lists(st.tuples(st.sampled_from(JOINTS), words), max_size=4),
)
scripts = st.builds(
    str.join, st.sampled_from([" && ", "||", " | ", ";", "\n"]), st.lists(simple, max_size=3)
)


@settings(max_examples=300)
@given(
    scripts, st.sampled_from(["/work", "/", "", "~", "C:\\w"]), st.sampled_from(["", "/h"]), words
)
def test_any_script_has_the_same_facts_either_way(script, cwd, home, word):
    assert_alike([shell(script, cwd, home, description=word, path=word)])


def test_so_have_real_commands_and_those_that_are_tried_on_bash():
    everyday = listed("everyday")
    tried = [Scripts(seed).damaged() for seed in range(30)]
    assert_alike([shell(each) for each in (*everyday, *listed("harmful"), *tried)])
    assert sum(parse_plain(each) is not None for each in everyday) > 0.9 * len(everyday)


def test_a_command_is_followed_once_for_each_folder_and_no_call_leaves_a_trace(monkeypatch):
    monkeypatch.setattr(memory, "_remembered", {})
    monkeypatch.setattr(memory, "follow", follow := mock.Mock(wraps=walk.follow))
    first = facts_of(shell("rm a", path="/other"))
    first.commands[0]["args"].clear()

    again = facts_of(shell("rm a"))
    assert (again.commands[0]["args"], again.paths) == (["a"], ["/work/a"])
    assert facts_of(shell("rm a", cwd="/play")).writes == ["/play/a"]
    assert follow.call_count == 2


@pytest.mark.parametrize("command", ["ls {}", "ls {} " + "a" * 600, "ls {}{{1..200}}"])
def test_what_is_remembered_is_bounded(monkeypatch, command):
    monkeypatch.setattr(memory, "_remembered", remembered := {})
    monkeypatch.setattr(limits, "REMEMBERED_COMMANDS", 3)
    for number in range(8):
        facts_of(shell(command.format(number)))
    assert len(remembered) == (2 if command == "ls {}" else 0)
