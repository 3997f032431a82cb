"""A rule file with one more rule at its end, and its comments as they were. No I/O."""

import io

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from perdure_contracts import limits
from perdure_contracts.policy_api import RuleFile, RulesView
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.proposals import ProposedRule
from perdure_contracts.rules import Rule
from perdure_gate.quoting import quoted
from perdure_gate.rules import read_rules

_NAME = "rules.yaml"


def with_rule(in_force: RulesView, proposed: ProposedRule) -> RuleFile:
    """It is read back, so nothing in the proposed rule's text can touch another rule."""
    rule = Rule(**dict(proposed) | {"reason": proposed.reason.strip()})
    if rule in in_force.rules:
        return RuleFile(name=_NAME, text=in_force.text)
    if any(each.id == rule.id for each in in_force.rules):
        raise _by_hand(f"A rule in force has the id {quoted(rule.id)}.")
    try:
        text = _appended(in_force.text, proposed)
    except YAMLError:
        raise _by_hand("The rule file cannot be rewritten.") from None
    if read_rules(text.encode(), _NAME) != (*in_force.rules, rule):
        raise _by_hand("Rewriting the rule file would change its other rules.")
    return RuleFile(name=_NAME, text=text)


def _appended(text: str, proposed: ProposedRule) -> str:
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, limits.MANIFEST_BYTES
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text)
    fields = proposed.model_dump(exclude_defaults=True)
    if str(document.get("mode")).lower() == "observe":
        fields["mode"] = "enforce"  # As it was backtested.
    if not document["rules"]:
        document["rules"] = []
    document["rules"].append({key: DoubleQuotedScalarString(each) for key, each in fields.items()})
    yaml.dump(document, written)
    return written.getvalue()


def _by_hand(why: str) -> Refusal:
    return Refusal(Code.CONFLICT, f"{why} Add the rule by hand, with `perdure rules apply`.")
