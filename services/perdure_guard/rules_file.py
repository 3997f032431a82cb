"""A rules file, followed: each call meets the file as it is then, or else its last good state."""

import asyncio
import logging

from perdure_contracts import limits, saved
from perdure_contracts.base import now
from perdure_contracts.policy import RuleSet
from perdure_contracts.problems import Code, Refusal
from perdure_gate.policy import Policy
from perdure_guard import stored
from perdure_guard.home import GuardHome
from perdure_guard.stored import GuardSettings, Stamp, stamp

log = logging.getLogger(__name__)


class RulesFile:
    def __init__(self, home: GuardHome) -> None:
        self.policy = Policy()
        self.path: str | None = None
        self.fault = ""
        """Why the file, as it is now, is not in force."""
        self._home = home
        self._seen: tuple[Stamp, Stamp] | None = None
        self._reading = asyncio.Lock()

    async def current(self) -> Policy:
        if self._seen != self._stamps():
            async with self._reading:
                if self._seen != self._stamps():
                    await asyncio.to_thread(self._read)
        return self.policy

    def _stamps(self) -> tuple[Stamp, Stamp]:
        return stamp(self._home.settings), stamp(self.path) if self.path else None

    def _read(self) -> None:
        # Each stamp is taken first, so that a change during the reading is not missed.
        of_settings, of_rules, self.fault = stamp(self._home.settings), None, ""
        try:
            settings = stored.read(GuardSettings, self._home.settings) or GuardSettings()
            self.path = settings.rules_file
            if self.path:
                of_rules = stamp(self.path)
                self._adopt(revise(self._home, self.path))
        except (Refusal, OSError) as error:
            self.fault = str(error)
            if self.policy.rule_set is None:
                self._adopt(self._last_good())
            log.error("The last good rules stay in force. %s", error)
        self._seen = of_settings, of_rules

    def _last_good(self) -> RuleSet:
        try:
            if kept := stored.read(RuleSet, self._home.rules):
                return kept
        except (Refusal, OSError) as error:
            self.fault += f". {error}"
        self.fault = f"No rules can be read, so the failure mode applies. {self.fault}"
        log.error("%s", self.fault)
        raise Refusal(Code.UNAVAILABLE, self.fault)

    def _adopt(self, rules: RuleSet) -> None:
        if rules != self.policy.rule_set:
            policy = Policy()
            policy.apply(rules)
            self.policy = policy


def revise(home: GuardHome, path: str) -> RuleSet:
    """The file's rules, which become the last good ones. A bad file raises a `Refusal`."""
    data = saved.read_file(path, limits.MANIFEST_BYTES)
    text = saved.text_of(data, path)
    try:
        kept = stored.read(RuleSet, home.rules)
    except Refusal:
        kept = None  # It is about to be replaced.
    if kept and kept.text == text:
        return kept
    from perdure_gate.rules import read_rules

    revision = kept.revision + 1 if kept else 1
    rules = RuleSet(by=path, at=now(), revision=revision, text=text, rules=read_rules(data, path))
    try:
        home.write(home.rules, rules.model_dump_json().encode())
    except OSError as error:
        log.error("The rules are in force, but no copy could be kept: %s", error)
    return rules
