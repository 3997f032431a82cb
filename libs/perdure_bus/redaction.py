"""Keeping a service's `Redactor` current with the workspace's patterns and stored secrets."""

import asyncio
import contextlib
import logging
import math
import time
from collections import defaultdict, deque

from pydantic import SecretStr, ValidationError

from perdure_bus.logs import redact_logs_with
from perdure_bus.patience import Patience
from perdure_bus.policy import PolicyFollower
from perdure_bus.policy_stream import Unusable, is_away
from perdure_bus.sealing import Seal
from perdure_bus.storage import Storage
from perdure_contracts import limits, streams
from perdure_contracts.problems import Refusal
from perdure_contracts.secrets import StoredSecret
from perdure_gate.redaction import Redactor

log = logging.getLogger(__name__)

_STREAM, _SUBJECTS = f"KV_{streams.SECRETS}", f"$KV.{streams.SECRETS}.>"
_retry = Patience(when=is_away)


class RedactorFollower:
    """The process's log is redacted with what it has, too.

    It knows every version of a secret that the bucket held at any time since it was made. Without
    `secrets_key` it knows none, and does not read the bucket.
    """

    def __init__(
        self,
        storage: Storage,
        policy: PolicyFollower,
        key: SecretStr,
        secrets_key: SecretStr | None,
    ) -> None:
        self._messages = storage.messages
        self._policy = policy
        self._key = key.get_secret_value()
        self._seal = secrets_key and Seal(secrets_key.get_secret_value())
        self._values: dict[str, deque[str]] = defaultdict(
            lambda: deque(maxlen=limits.REDACTED_SECRET_VERSIONS)
        )
        self._read_to = 0
        self._made_from: tuple[dict[str, str], int] = ({}, 0)
        self._checked = -math.inf
        self._syncing = asyncio.Lock()
        self.last = Redactor(self._key)
        """For whoever cannot wait."""

    async def current(self) -> Redactor:
        """With every secret that is stored now. It waits and raises as `PolicyFollower` does."""
        return await self._since(time.monotonic())

    async def recent(self) -> Redactor:
        """With every secret and pattern whose storing has been answered."""
        # `secret set` waits out our delay. A change of patterns waits out only the policy's own.
        if (await self._policy.current()).settings.patterns != self._made_from[0]:
            return await self.current()
        return await self._since(time.monotonic() - limits.SECRET_FRESH_SECONDS)

    async def keep(self) -> None:
        """Poll, for the sake of the log. It never returns."""
        while True:
            with contextlib.suppress(Unusable):  # The policy's follower has logged it.
                await self.current()
            await asyncio.sleep(limits.REDACTION_POLL_SECONDS)

    async def _since(self, moment: float) -> Redactor:
        if self._checked < moment:
            async with self._syncing:
                if self._checked < moment:  # Or one sync has served all who waited for it.
                    began = time.monotonic()
                    await self._sync()
                    self._checked = began
        return self.last

    async def _sync(self) -> None:
        patterns = (await self._policy.current()).settings.patterns
        while self._seal and (
            stored := await _retry(self._messages.next, _STREAM, _SUBJECTS, self._read_to)
        ):
            self._take(self._seal, stored.body)
            self._read_to = stored.sequence
        if self._made_from != (patterns, self._read_to):
            values = [value for versions in self._values.values() for value in versions]
            self.last = await asyncio.to_thread(Redactor, self._key, patterns, values)
            self._made_from = patterns, self._read_to
            redact_logs_with(self.last)

    def _take(self, seal: Seal, body: bytes) -> None:
        try:
            secret = StoredSecret.model_validate_json(body)
            if secret.sealed:
                self._values[secret.name].append(seal.open(secret))
        except ValidationError:
            log.warning("An entry among the stored secrets is no secret, and is passed over.")
        except Refusal as refusal:
            log.warning("A secret's value cannot be redacted. %s", refusal.detail)
