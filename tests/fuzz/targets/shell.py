"""A command's text. It is only ever read, and never run."""

import shlex

from benchmarks.starter import listed
from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool
from perdure_gate.facts import PartialFacts, facts_of
from perdure_guard.jail import wrapping
from tests.support.shell_scripts import Scripts
from tests.unit.gate.shell.long_way import assert_alike, shell

_TEXTS = (*listed("harmful")[::3], *(Scripts(seed).script() for seed in range(80)))
SEEDS = [text.encode() for text in _TEXTS if len(text) < 100]
WORDS = r"""
; && || | & ( ) { } $( ` ${ $(( )) $' \x \u \U \c \0 << <<- <<< <( >& 2> $x "$@" $1 x= x+= {a,b} ..
{1..9} ~ * [[ ]] # ! \ = - -- -c -C -e -i -o ../ file:// https:// [::1] C:\ a@b:c if then elif else
fi for in do done while until case esac function time coproc cd pushd popd set shift export unset
local read printf echo eval trap exec command source bash env sudo su xargs find -exec ssh docker
timeout flock watch uv npx git tar sed curl cp dd
"""


def check(data):
    text = data.decode(errors="surrogateescape")
    facts = facts_of(shell(text))
    assert set(facts.writes) <= set(facts.paths)
    assert not any({".", ".."} & set(path.split("/")) for path in facts.paths if path[0] == "/")
    # One for each input, since each reads the text again.
    _PROPERTIES[sum(data) % len(_PROPERTIES)](text, facts)


def _short_cuts_change_nothing(text, facts):
    if not isinstance(facts, PartialFacts):
        assert_alike([shell(text)])


def _it_hides_no_earlier_command(text, facts):
    after = facts_of(shell(f"git push --force\n{text}"))
    assert after.opaque or {"program": "git", "args": ["push", "--force"]} in after.commands


def _another_shell_hides_nothing(text, facts):
    inside = facts_of(shell(["bash", "-c", "--", text]))
    assert inside.opaque or facts.opaque or all(each in inside.commands for each in facts.commands)


def _in_quotes_it_is_one_word(text, facts):
    quoted = facts_of(shell(f"show {shlex.quote(text)}"))
    assert quoted.commands == [{"program": "show", "args": [text]}] or "\0" in text


def _the_jails_wrapping_comes_off(text, facts):
    wrapped = wrapping.wrap(text, home="/home/ann/.perdure", restricted=False)
    assert (
        not wrapped or len(wrapped) > limits.GUARD_LIGHT_BYTES or wrapping.unwrap(wrapped) == text
    )


def _any_tool_may_be_given_it(text, facts):
    arguments = dict.fromkeys(("path", "url", "host", "patch", text), text)
    found = facts_of(Call(tool=Tool(name=text), args=arguments, cwd=text))
    assert not found.commands


_PROPERTIES = (
    _short_cuts_change_nothing,
    _it_hides_no_earlier_command,
    _another_shell_hides_nothing,
    _in_quotes_it_is_one_word,
    _the_jails_wrapping_comes_off,
    _any_tool_may_be_given_it,
)
