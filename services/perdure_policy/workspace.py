"""The workspace's settings."""

import asyncio
from typing import get_args
from urllib.parse import urlsplit

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.calls import ToolKind
from perdure_contracts.endpoints import Nothing
from perdure_contracts.names import is_printable, suggest
from perdure_contracts.policy import KIND, ReviewerModel, SettingsChange
from perdure_contracts.policy_api import SetSettings, SettingsView
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import checked_secret_name
from perdure_gate.jail_policy import checked_jail_policy
from perdure_gate.policy import Policy
from perdure_gate.quoting import quoted
from perdure_gate.redaction.workspace import OwnPatterns
from perdure_policy.notary import Notary, Store

_DAY = 86400
_AS_GIVEN = {"injection_score", "injection_seconds"}
_AS_GIVEN |= {"investigators", "read_payloads", "investigations_per_day"}


class Workspace:
    def __init__(self, notary: Notary) -> None:
        self._notary = notary

    async def show(self, _: Nothing) -> SettingsView:
        return _view_of((await self._notary.policy()).settings_change)

    async def set(self, request: SetSettings) -> SettingsView:
        given = await asyncio.to_thread(_checked, request)

        async def edit(policy: Policy, store: Store) -> SettingsView:
            settings = policy.settings.model_copy(update=given)
            if request.patch.patterns:
                patterns = settings.patterns | request.patch.patterns
                settings.patterns = await asyncio.to_thread(_patterns, patterns, settings.patterns)
            if settings.investigators and not settings.reviewer:
                raise Refusal(
                    Code.INVALID,
                    "Investigators use the reviewer agent's model. Set `reviewer`, or turn "
                    "`investigators` off.",
                )
            if settings == policy.settings:
                return _view_of(policy.settings_change)
            note = request.patch.note
            change = SettingsChange(settings=settings, by=request.by, at=now(), note=note)
            await store(change)
            return _view_of(change)

        return await self._notary.amend(edit)


def _checked(request: SetSettings) -> dict[str, object]:
    """The settings that are to change, by name."""
    patch = request.patch
    given: dict[str, object] = {}
    if patch.wait is not None:
        given["wait"] = _seconds(patch.wait)
    if patch.on_timeout is not None:
        given["on_timeout"] = patch.on_timeout
    if patch.safe is not None:
        given["safe"] = tuple(dict.fromkeys(map(_safe_entry, patch.safe)))
    if patch.jail is not None:
        given["jail"] = checked_jail_policy(patch.jail)
    if patch.reviewer or request.reviewer_off:
        given["reviewer"] = patch.reviewer and _reviewer(patch.reviewer)
    return given | patch.model_dump(include=_AS_GIVEN, exclude_none=True)


def _patterns(wanted: dict[str, str | None], before: dict[str, str]) -> dict[str, str]:
    for kind, pattern in wanted.items():
        if pattern is None and kind not in before:
            fault = f"The workspace has no pattern {quoted(kind)}. See `perdure settings show`."
            raise Refusal(Code.NOT_FOUND, fault)
    patterns = {kind: pattern for kind, pattern in wanted.items() if pattern is not None}
    OwnPatterns(patterns)
    return patterns


def _seconds(wait: float | str) -> float:
    from perdure_gate.rules.reading import seconds_of

    seconds = seconds_of(wait) if isinstance(wait, str) else wait
    if seconds is None:
        fault = f"{quoted(str(wait))} is not a duration. Write 30s, 10m, 1h30m or 2d."
    elif not 0 < seconds <= limits.RULE_WAIT_DAYS * _DAY:
        fault = f"A wait is longer than 0s, and at most {limits.RULE_WAIT_DAYS}d."
    else:
        return seconds
    raise Refusal(Code.INVALID, fault)


def _safe_entry(entry: str) -> str:
    kinds = [f"{KIND}{kind}" for kind in get_args(ToolKind)]
    if not _is_name(entry):
        fault = f"{quoted(entry)} cannot name a tool. Write TOOL, SERVER/TOOL or {KIND}KIND."
    elif entry.lower().startswith(KIND) and entry not in kinds:
        fault = f"{quoted(entry)} is no kind of tool. {suggest(entry, kinds)}"
    else:
        return entry
    raise Refusal(Code.INVALID, fault)


def _reviewer(given: ReviewerModel) -> ReviewerModel:
    if not _is_plain_url(given.url):
        raise Refusal(
            Code.INVALID,
            "The reviewer's URL must be http:// or https://, a host and perhaps a path. Any token "
            "may read it, so keep an API key in `perdure secret set` and give the secret's name.",
        )
    if not _is_name(given.model):
        raise Refusal(Code.INVALID, "The reviewer needs a model. Give its name, as the API has it.")
    if given.secret is not None:
        checked_secret_name(given.secret)
    return ReviewerModel(**vars(given))


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_more = "@" in parts.netloc or any(mark in url for mark in "?# ")
    return _is_name(url) and parts.scheme in ("http", "https") and has_host and not has_more


def _is_name(text: str) -> bool:
    return 0 < len(text) <= limits.POLICY_NAME_CHARS and text == text.strip() and is_printable(text)


def _view_of(change: SettingsChange | None) -> SettingsView:
    if change is None:
        return SettingsView()
    return SettingsView(**vars(change.settings), by=change.by, at=change.at, note=change.note)
