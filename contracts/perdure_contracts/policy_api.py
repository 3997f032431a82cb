"""What the policy service answers. Its replies are also the bodies of the gateway's."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, StrictFloat, WithJsonSchema

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.http import rfc3339
from perdure_contracts.oplog_api import PageRequest
from perdure_contracts.policy import JailPolicy, ReviewerModel, Scope, Settings, Target
from perdure_contracts.rules import Measure, OnTimeout, Rule, RuleChanges

Time = Annotated[
    str,
    BeforeValidator(lambda at: rfc3339(max(at, 0)) if isinstance(at, int) else at),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
"""Made from an `Instant`. Unlike an `http.Timestamp`, it can be read back."""


class Exact(Contract):
    # To ignore a misspelt field would be to leave the policy other than its author believes.
    model_config = ConfigDict(extra="forbid")


class Noted(Contract):
    note: str = Field(default="", max_length=limits.POLICY_NOTE_CHARS)


class RuleFile(Contract):
    name: str
    """For messages."""
    text: str


class Revising(Noted):
    by: str
    expect: int | None = None
    """Refuse if another revision is in force."""


class ApplyRules(Revising):
    file: RuleFile


class RollBack(Revising):
    to: int


class RulesApplied(Contract):
    """Rules go by their ids. If all three lists are empty, no revision was made."""

    revision: int
    added: list[str]
    changed: list[str]
    removed: list[str]
    warning: str | None = None
    """About connected machines that have not confirmed them."""


class WhichRules(Contract):
    revision: int | None = None
    """By default, the one in force. 0 is the empty set with which a workspace begins."""


class RulesRevision(Contract):
    revision: int
    by: str = ""
    at: Time | None = None
    note: str = ""
    restores: int | None = None
    count: int = 0
    """Of its rules."""


class RulesView(RulesRevision):
    text: str = "rules: []\n"
    rules: tuple[Rule, ...] = ()


class RulesHistory(Contract):
    revisions: list[RulesRevision]
    cursor: str | None


class Comparison(Contract):
    old: int | None = None
    new: int | RuleFile | None = None
    """Nothing, on either side, is the revision in force."""


class NewReviewer(ReviewerModel, Exact):
    pass


class NewJailPolicy(JailPolicy, Exact):
    pass


class SettingsPatch(Noted, Exact):
    """What is left out stays as it is."""

    model_config = ConfigDict(allow_inf_nan=False)

    wait: StrictFloat | str | None = Field(
        default=None, description="Seconds, or a duration: `10m`."
    )
    on_timeout: OnTimeout | None = None
    safe: tuple[str, ...] | None = Field(default=None, max_length=limits.SAFE_TOOLS)
    jail: NewJailPolicy | None = Field(default=None, description="It replaces the whole policy.")
    reviewer: NewReviewer | None = Field(default=None, description="`null` turns it off.")
    patterns: dict[str, str | None] | None = Field(
        default=None, description="By kind. `null` removes one, and the others stay."
    )
    injection_score: bool | None = None
    injection_seconds: StrictFloat | None = Field(default=None, gt=0, le=limits.MODEL_SECONDS)
    investigators: bool | None = None
    read_payloads: bool | None = None
    investigations_per_day: int | None = Field(default=None, ge=1, le=limits.INVESTIGATIONS_PER_DAY)


class SetSettings(Contract):
    by: str
    patch: SettingsPatch
    reviewer_off: bool = False


class SettingsView(Settings):
    """With the last change to them, if there was one."""

    by: str = ""
    at: Time | None = None
    note: str = ""


class _Order(Noted, Exact):
    scope: Scope
    name: str = Field(min_length=1, max_length=limits.POLICY_NAME_CHARS)


class Imposition(_Order):
    measure: Measure
    force: bool = Field(default=False, description="Even on an agent that has no log.")


class Lifting(_Order):
    measure: Measure | None = Field(default=None, description="By default, all that are in force.")


class Impose(Contract):
    by: str
    order: Imposition


class Lift(Contract):
    by: str
    order: Lifting


class ContainmentView(Target):
    measure: Measure
    lifted: bool
    by: str
    """A token's name, or `rule:` and the ids of the rules."""
    at: Time
    note: str


class Imposed(ContainmentView):
    """If the measure was already in force, it is as its first author gave it."""

    warning: str | None = None


class ContainmentPage(Contract):
    containment: list[ContainmentView]
    cursor: str | None = None


APPLY_RULES = Endpoint("rules.apply", ApplyRules, RulesApplied, "Put a rule file in force.")
ROLL_BACK = Endpoint("rules.rollback", RollBack, RulesApplied, "Put earlier rules in force.")
SHOW_RULES = Endpoint("rules.show", WhichRules, RulesView, "Give one revision of the rules.")
RULES_HISTORY = Endpoint("rules.history", PageRequest, RulesHistory, "List revisions of the rules.")
DIFF_RULES = Endpoint("rules.diff", Comparison, RuleChanges, "Compare two sets of rules.")
SHOW_SETTINGS = Endpoint("settings.show", Nothing, SettingsView, "Give the workspace's settings.")
SET_SETTINGS = Endpoint("settings.set", SetSettings, SettingsView, "Change some of the settings.")
IMPOSE = Endpoint("containment.impose", Impose, Imposed, "Quarantine, restrict or lock down.")
LIFT = Endpoint("containment.lift", Lift, ContainmentPage, "Lift containment.")
IN_FORCE = Endpoint("containment.list", PageRequest, ContainmentPage, "List containment in force.")
CONTAINMENT_HISTORY = Endpoint(
    "containment.history", PageRequest, ContainmentPage, "List changes to containment."
)

ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (
    APPLY_RULES,
    ROLL_BACK,
    SHOW_RULES,
    RULES_HISTORY,
    DIFF_RULES,
    SHOW_SETTINGS,
    SET_SETTINGS,
    IMPOSE,
    LIFT,
    IN_FORCE,
    CONTAINMENT_HISTORY,
)
