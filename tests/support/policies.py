"""Changes to a policy, and calls for it to judge."""

from perdure_contracts.base import now
from perdure_contracts.calls import Call, Machine, Session, Tool
from perdure_contracts.policy import Containment, Lockdown, RuleSet, Settings, SettingsChange
from perdure_contracts.rules import Rule

AGENT = "shop/Clerk/ann"


def call(tool="knife", kind="other", server="", session=AGENT, machine="", **fields):
    return Call(
        tool=Tool(name=tool, kind=kind, server=server),
        session=Session(id=session),
        machine=Machine(name=machine),
        **fields,
    )


def rule_set(revision, when='tool.name == "knife"', **fields):
    rule = Rule(**{"id": "rule", "when": when, "action": "block"} | fields)
    return RuleSet(revision=revision, text="", rules=(rule,), by="ada", at=now())


def settings(**fields):
    return SettingsChange(settings=Settings(**fields), by="ada", at=now())


def contain(measure, scope="agent", name=AGENT, lifted=False):
    return Containment(measure=measure, scope=scope, name=name, lifted=lifted, by="ada", at=now())


def lockdown(session=AGENT):
    return Lockdown(session=session, rules=("tripwire",), revision=1, at=now())
