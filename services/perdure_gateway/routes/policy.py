"""The workspace's rules and settings. A change is answered once it is in force everywhere."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import ConfigDict, Field

from perdure_bus import rpc
from perdure_contracts import limits, policy_api
from perdure_contracts.endpoints import Endpoint, Nothing, Reply
from perdure_contracts.endpoints import Request as Asked
from perdure_contracts.policy_api import (
    ApplyRules,
    Comparison,
    Exact,
    Noted,
    RollBack,
    RuleFile,
    RulesApplied,
    RulesHistory,
    RulesView,
    SetSettings,
    SettingsPatch,
    SettingsView,
    WhichRules,
)
from perdure_contracts.rules import RuleChanges
from perdure_contracts.tokens import Permission
from perdure_gate.starter import STARTER_RULES
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import (
    documented_body,
    documented_json,
    read_body,
    read_json,
    utf8,
)
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import Page

observe = router_for(Permission.OBSERVE)
govern = router_for(Permission.GOVERN)

RULE_FILE = documented_body("application/yaml", {"type": "string"}, required=True)

Revision = Annotated[int | None, Field(ge=0, lt=2**63)]


class _Query(Exact):
    model_config = ConfigDict(defer_build=False)


class Named(_Query):
    file: str = Field(
        default="rules.yaml", max_length=limits.PATH_BYTES, description="Its name, for errors."
    )


class _Revising(Noted, _Query):
    expect: Revision = Field(default=None, description="Answer 409 if another is in force.")


class Applying(_Revising, Named):
    pass


class RollingBack(_Revising):
    to: int = Field(ge=0, lt=2**63)


class OneRevision(_Query):
    revision: Revision = None


class TwoRevisions(_Query):
    old: Revision = None
    new: Revision = None


class RevisionAndFile(Named):
    old: Revision = None


@observe.get("/v1/rules")
async def show_rules(request: Request, query: Annotated[OneRevision, Query()]) -> RulesView:
    """The rules in force, or an earlier revision, with the file that they came from."""
    return await ask(request, policy_api.SHOW_RULES, WhichRules(revision=query.revision))


@observe.get("/v1/rules/history")
async def list_rule_revisions(request: Request, query: Annotated[Page, Query()]) -> RulesHistory:
    """A page of the revisions, newest first."""
    return await ask(request, policy_api.RULES_HISTORY, query)


@observe.get("/v1/rules/starter")
async def show_starter_rules() -> RuleFile:
    """The file that `perdure rules init` writes."""
    return RuleFile(name="rules.yaml", text=STARTER_RULES.decode())


@observe.get("/v1/rules/diff")
async def diff_revisions(request: Request, query: Annotated[TwoRevisions, Query()]) -> RuleChanges:
    """How two revisions differ. One that is left out is the one in force."""
    return await ask(request, policy_api.DIFF_RULES, Comparison(old=query.old, new=query.new))


@govern.post("/v1/rules/diff", openapi_extra=RULE_FILE)
async def diff_file(request: Request, query: Annotated[RevisionAndFile, Query()]) -> RuleChanges:
    """What applying a file would change. It is refused if applying it would be."""
    comparison = Comparison(old=query.old, new=await file_in(request, query))
    return await ask(request, policy_api.DIFF_RULES, comparison, compiles=True)


@govern.put("/v1/rules", openapi_extra=RULE_FILE)
async def apply_rules(request: Request, query: Annotated[Applying, Query()]) -> RulesApplied:
    """Make a file the workspace's rules. The same rules again make no new revision."""
    file, by = await file_in(request, query), caller_of(request).name
    order = ApplyRules(file=file, by=by, expect=query.expect, note=query.note)
    applied = await ask(request, policy_api.APPLY_RULES, order, compiles=True)
    applied.warning = await cluster_of(request).followers.wait()
    return applied


@govern.post("/v1/rules/rollback")
async def roll_back_rules(request: Request, query: Annotated[RollingBack, Query()]) -> RulesApplied:
    """Put an earlier revision's rules in force, as a new revision."""
    order = RollBack(**dict(query), by=caller_of(request).name)
    applied = await ask(request, policy_api.ROLL_BACK, order, compiles=True)
    applied.warning = await cluster_of(request).followers.wait()
    return applied


@observe.get("/v1/settings")
async def show_settings(request: Request) -> SettingsView:
    """The workspace's settings. `wait` is in seconds."""
    return await ask(request, policy_api.SHOW_SETTINGS, Nothing())


@govern.patch("/v1/settings", openapi_extra=documented_json(SettingsPatch))
async def set_settings(request: Request) -> SettingsView:
    """Change the settings that the body names."""
    patch = await read_json(request, SettingsPatch, limits.PAGE_BYTES)
    off = "reviewer" in patch.model_fields_set and patch.reviewer is None
    order = SetSettings(by=caller_of(request).name, patch=patch, reviewer_off=off)
    settings = await ask(request, policy_api.SET_SETTINGS, order)
    await cluster_of(request).followers.wait()
    return settings


async def ask(
    request: Request, endpoint: Endpoint[Asked, Reply], asked: Asked, *, compiles: bool = False
) -> Reply:
    # Longer than the service tries for, so that a change is not made after it was reported lost.
    seconds = limits.UNAVAILABLE_SECONDS + limits.REQUEST_SECONDS
    timeout = limits.SLOW_REQUEST_SECONDS if compiles else seconds
    return await rpc.ask(cluster_of(request).nats, endpoint, asked, timeout=timeout)


async def file_in(request: Request, query: Named) -> RuleFile:
    body = await read_body(request, limits.MANIFEST_BYTES)
    return RuleFile(name=query.file, text=utf8(body, "The rule file is"))
