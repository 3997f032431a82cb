"""Changes to the workspace: its policy, apps, tokens and secrets."""

from perdure_bus.messages import Stored
from perdure_bus.policy_stream import PolicyStream
from perdure_bus.storage import Storage
from perdure_contracts import streams
from perdure_contracts.base import now
from perdure_contracts.frames import BrokenChain
from perdure_contracts.policy import POLICY, Containment, Keys, Lockdown, RuleSet, SettingsChange
from perdure_contracts.record import Event
from perdure_contracts.revisions import Revision
from perdure_contracts.secrets import StoredSecret
from perdure_contracts.tokens import StoredToken
from perdure_record.sources.source import Harvest, Source


class _Changes(Source):
    """Each message is one event."""

    async def read(self, message: Stored, harvest: Harvest) -> int:
        harvest.room.size -= len(message.body)
        event = harvest.add(await self._event(message))
        if event.kind == "containment" and event.by.startswith("rule:"):
            harvest.add(_alert_of_lockdown(event))
        return 0

    async def _event(self, message: Stored) -> Event:
        raise NotImplementedError


class PolicyChanges(_Changes):
    def __init__(self, storage: Storage, public_key: str) -> None:
        super().__init__(storage, POLICY)
        self._policy = PolicyStream(storage.messages, public_key)

    async def _event(self, message: Stored) -> Event:
        await self._policy.check_keys()
        match change := self._policy.change_in(message):
            case Keys():
                return Event(kind="key", action="policy", at=change.at, name=change.public_key)
            case Lockdown():
                return _containment(change.containment())
            case Containment():
                return _containment(change)
            case RuleSet():
                event = Event(kind="rules", action="applied", at=change.at)
                event.details = {"revision": change.revision, "text": change.text}
                if change.restores is not None:
                    event.action, event.details["restores"] = "rolled-back", change.restores
            case SettingsChange():
                event = Event(kind="settings", action="changed", at=change.at)
                event.details = change.settings.model_dump(mode="json")
            case _:
                raise BrokenChain("it is no change that the policy's key has signed")
        event.by, event.text = change.by, change.note
        return event


def _containment(change: Containment) -> Event:
    is_machine = change.scope == "machine"
    return Event(
        kind="containment",
        action="lifted" if change.lifted else "imposed",
        at=change.at,
        by=change.by,
        machine=change.name if is_machine else "",
        session="" if is_machine else change.name,
        name=change.measure,
        text=change.note,
        details={"scope": change.scope},
    )


def _alert_of_lockdown(imposed: Event) -> Event:
    return Event(
        kind="alert",
        action="lockdown",
        severity="critical",
        at=imposed.at,
        by=imposed.by,
        session=imposed.session,
        text="A rule has locked this session down. An admin can lift that.",
    )


class Deployments(_Changes):
    """A revision is stored in one bucket, and then activated in another, unless told not to be."""

    def __init__(self, storage: Storage, bucket: str) -> None:
        super().__init__(storage, f"KV_{bucket}")
        self._action = "activated" if bucket == streams.APPS else "stored"

    async def _event(self, message: Stored) -> Event:
        revision = Revision.model_validate_json(message.body)
        return Event(
            kind="deployment",
            action=self._action,
            at=revision.deployed_at,
            by=revision.deployed_by,
            name=revision.manifest.app,
            details={"revision": revision.id, "bundle": revision.bundle.model_dump()},
        )


class Tokens(_Changes):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, f"KV_{streams.TOKENS}")

    async def _event(self, message: Stored) -> Event:
        if message.body:
            token = StoredToken.model_validate_json(message.body)
            event = Event(kind="token", action="created", at=token.created_at, by=token.created_by)
            event.name, event.details = token.name, {"role": token.role.value}
            return event
        deletion = await self._storage.jetstream.get_msg(self.stream, message.sequence)
        headers = deletion.headers or {}
        return Event(
            kind="token",
            action="revoked",
            at=int(headers.get(streams.AT_HEADER, now())),
            by=headers.get(streams.BY_HEADER, ""),
            name=message.subject.rpartition(".")[2],
        )


class Secrets(_Changes):
    """The bucket keeps a secret's earlier values only until their changes are recorded."""

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, f"KV_{streams.SECRETS}")
        self._tidied = 0
        self._subjects: set[str] = set()

    async def forget_earlier_values(self, recorded: int) -> None:
        """Only once the logs are recorded too, since those values may be in them."""
        while self._tidied < recorded:
            message = await self._storage.messages.next(self.stream, ">", self._tidied)
            if message is None or message.sequence > recorded:
                self._tidied = recorded
                return
            if message.subject in self._subjects:
                jetstream = self._storage.jetstream
                await jetstream.purge_stream(self.stream, message.sequence, message.subject)
            self._subjects.add(message.subject)
            self._tidied = message.sequence

    async def _event(self, message: Stored) -> Event:
        secret = StoredSecret.model_validate_json(message.body)
        return Event(
            kind="secret",
            action="set" if secret.sealed else "deleted",
            at=secret.set_at,
            by=secret.by,
            name=secret.name,
            details={"version": secret.version, "hosts": list(secret.hosts)},
        )
