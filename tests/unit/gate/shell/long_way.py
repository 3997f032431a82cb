"""The shell's normaliser with each of its short cuts turned off."""

import contextlib
import re
from unittest import mock

from perdure_contracts.calls import Call, Tool, User
from perdure_gate import facts
from perdure_gate.facts import facts_of
from perdure_gate.shell import commands, expansion, memory, operands, places, walk
from perdure_gate.shell.findings import Findings
from perdure_gate.shell.plain import parse_plain
from perdure_gate.shell.tokens import parse

NEVER, ALWAYS = re.compile("(?!)"), re.compile("")


def _gives_up(*_):
    return []


@contextlib.contextmanager
def the_long_way():
    with (
        mock.patch.object(memory, "_remembered", {}),
        mock.patch.object(walk, "lone_command", _gives_up),
        mock.patch.object(walk, "parse_plain", _gives_up),
        mock.patch.object(commands, "literals", _gives_up),
        mock.patch.object(expansion, "literals", _gives_up),
        mock.patch.object(operands, "_NAME_ALONE", NEVER),
        mock.patch.object(places, "_NORMAL", NEVER),
        mock.patch.object(facts, "_MAY_NAME_A_PLACE", ALWAYS),
    ):
        yield


def shell(command, cwd="/work", home="/home/ann", **more):
    tool, args = Tool(name="Bash", kind="shell"), {"command": command, **more}
    return Call(tool=tool, args=args, cwd=cwd, user=User(home=home))


def assert_alike(calls):
    quickly = [(facts_of(call), facts_of(call)) for call in calls]
    with the_long_way():
        for call, (found, remembered) in zip(calls, quickly, strict=True):
            assert found == remembered == facts_of(call), call
            if tree := parse_plain(command := call.args["command"]):
                # A tree's nodes are tuples, which are equal whatever their class.
                assert repr(tree) == repr(parse(command, noted := Findings()))
                assert not noted.opaque
