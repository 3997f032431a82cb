"""Revisions of the rules. CEL is imported late and in a thread, since it is slow to load."""

import asyncio
from collections.abc import Sequence

from perdure_bus.policy_stream import Placed, PolicyStream
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.oplog_api import PageRequest
from perdure_contracts.policy import RuleSet
from perdure_contracts.policy_api import (
    ApplyRules,
    Comparison,
    Revising,
    RollBack,
    RuleFile,
    RulesApplied,
    RulesHistory,
    RulesRevision,
    RulesView,
    WhichRules,
)
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Rule, RuleChanges
from perdure_gate.policy import Policy
from perdure_policy.cursors import number_in
from perdure_policy.notary import Notary, Store


class Rules:
    def __init__(self, notary: Notary) -> None:
        self._notary = notary

    async def apply(self, request: ApplyRules) -> RulesApplied:
        rules = await asyncio.to_thread(_read, request.file)
        return await self._revise(request, request.file.text, rules)

    async def roll_back(self, request: RollBack) -> RulesApplied:
        old = await self._view(request.to)
        await asyncio.to_thread(_check, old.rules)
        return await self._revise(request, old.text, old.rules, restores=request.to)

    async def show(self, request: WhichRules) -> RulesView:
        return await self._view(request.revision)

    async def history(self, request: PageRequest) -> RulesHistory:
        stream = await self._notary.stream()
        until = number_in(request.cursor)
        revisions: list[RulesRevision] = []
        placed = await stream.newest(RuleSet, until=until)
        while placed and len(revisions) < request.limit:
            revisions.append(RulesRevision.model_validate(vars(_view_of(placed.change))))
            previous = placed.change.previous
            placed = await stream.first(RuleSet, previous - 1) if previous else None
        return RulesHistory(revisions=revisions, cursor=str(placed.sequence) if placed else None)

    async def diff(self, request: Comparison) -> RuleChanges:
        if isinstance(request.new, RuleFile):
            new = await asyncio.to_thread(_read, request.new)
        else:
            new = (await self._view(request.new)).rules
        return await asyncio.to_thread(_diff, (await self._view(request.old)).rules, new)

    async def _revise(
        self, request: Revising, text: str, rules: tuple[Rule, ...], restores: int | None = None
    ) -> RulesApplied:
        async def edit(policy: Policy, store: Store) -> RulesApplied:
            in_force = _view_of(policy.rule_set)
            changes = _diff(in_force.rules, rules)
            if changes == RuleChanges():
                return _applied(in_force.revision, changes)
            if request.expect not in (None, in_force.revision):
                raise _overtaken(in_force, request.expect)
            # Which is not the one in force, if this release cannot compile it.
            newest = await (await self._notary.stream()).newest(RuleSet)
            revised = RuleSet(
                revision=newest.change.revision + 1 if newest else 1,
                previous=newest.sequence if newest else 0,
                text=text,
                rules=rules,
                restores=restores,
                by=request.by,
                at=now(),
                note=request.note,
            )
            await store(revised)
            return _applied(revised.revision, changes)

        return await self._notary.amend(edit)

    async def _view(self, revision: int | None) -> RulesView:
        if revision is None:
            return _view_of((await self._notary.policy()).rule_set)
        if revision == 0:
            return _view_of(None)
        if found := await _find(await self._notary.stream(), revision):
            return _view_of(found.change)
        detail = f"The rules have no revision {revision}. `perdure rules history` lists them."
        raise Refusal(Code.NOT_FOUND, detail)


async def _find(stream: PolicyStream, revision: int) -> Placed[RuleSet] | None:
    """By bisection, since revisions rise along the stream."""
    low, high = 1, await stream.end()
    while low <= high:
        middle = (low + high) // 2
        placed = await stream.first(RuleSet, middle - 1)
        if placed is None or placed.change.revision > revision:
            high = middle - 1
        elif placed.change.revision < revision:
            low = placed.sequence + 1
        else:
            return placed
    return None


def _read(file: RuleFile) -> tuple[Rule, ...]:
    from perdure_gate.rules import read_rules

    _check(rules := read_rules(file.text.encode(), file.name))
    return rules


def _check(rules: Sequence[Rule]) -> None:
    from perdure_gate.rules import Rulebook, failed_examples

    Rulebook(rules)
    if failed := failed_examples(rules):
        raise Refusal(Code.INVALID, "\n".join(map(str, failed[: limits.REPORTED_FAULTS])))


def _diff(old: Sequence[Rule], new: Sequence[Rule]) -> RuleChanges:
    from perdure_gate.rules import diff

    return diff(old, new)


def _view_of(rule_set: RuleSet | None) -> RulesView:
    if rule_set is None:
        return RulesView(revision=0)
    return RulesView(**vars(rule_set), count=len(rule_set.rules))


def _applied(revision: int, changes: RuleChanges) -> RulesApplied:
    return RulesApplied(
        revision=revision,
        added=[rule.id for rule in changes.added],
        changed=[rule.id for rule, _ in changes.changed],
        removed=[rule.id for rule in changes.removed],
    )


def _overtaken(in_force: RulesView, expected: int | None) -> Refusal:
    author = f", by {in_force.by}" if in_force.by else ""
    return Refusal(
        Code.CONFLICT,
        f"The rules in force are revision {in_force.revision}{author}, and not {expected}. "
        "See what you would change with `perdure rules diff`, then expect that revision.",
    )
