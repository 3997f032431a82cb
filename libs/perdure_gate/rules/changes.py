"""How one set of rules differs from another."""

from collections.abc import Iterable

from perdure_contracts.rules import Rule, RuleChanges


def diff(old: Iterable[Rule], new: Iterable[Rule]) -> RuleChanges:
    """In the order of their ids, since the order of a file means nothing."""
    was, now = ({rule.id: rule for rule in rules} for rules in (old, new))
    kept = sorted(was.keys() & now.keys())
    return RuleChanges(
        added=tuple(now[name] for name in sorted(now.keys() - was.keys())),
        removed=tuple(was[name] for name in sorted(was.keys() - now.keys())),
        changed=tuple((was[name], now[name]) for name in kept if was[name] != now[name]),
    )
