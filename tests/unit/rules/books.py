from perdure_contracts.calls import Call
from perdure_contracts.rules import Rule
from perdure_gate.rules import Rulebook


def rule(name="r", when="true", action="block", **more):
    return Rule(id=name, when=when, action=action, **more)


def call(name="refund", /, **args):
    return Call(tool={"name": name}, args=args)


def shell(command, **more):
    return Call(tool={"name": "Bash", "kind": "shell"}, args={"command": command}, **more)


def judge(when, a_call, action="block"):
    return Rulebook([rule(when=when, action=action)]).judge(a_call)
