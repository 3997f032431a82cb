"""The policy service's settings and wiring."""

import contextlib
from collections.abc import AsyncIterator

from pydantic import SecretStr, field_validator

from perdure_bus import rpc
from perdure_bus.service import Service
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import policy_api
from perdure_ledger.signing import signer_of
from perdure_policy.containment import Containments
from perdure_policy.notary import Notary
from perdure_policy.rules import Rules
from perdure_policy.workspace import Workspace


class Settings(ServiceSettings):
    policy_key: SecretStr
    policy_take_over: bool = False
    """Whether to go on from a policy that another key has signed."""

    @field_validator("policy_key")
    @classmethod
    def _is_a_key(cls, key: SecretStr) -> SecretStr:
        signer_of(key.get_secret_value())
        return key


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings, broker = service.settings, service.broker
    notary = Notary(
        await Storage.open(service.nats), signer_of(settings.policy_key.get_secret_value())
    )
    await notary.claim(take_over=settings.policy_take_over)
    rules, workspace, containments = Rules(notary), Workspace(notary), Containments(notary)
    rpc.answer(broker, policy_api.APPLY_RULES, rules.apply)
    rpc.answer(broker, policy_api.ROLL_BACK, rules.roll_back)
    rpc.answer(broker, policy_api.SHOW_RULES, rules.show)
    rpc.answer(broker, policy_api.RULES_HISTORY, rules.history)
    rpc.answer(broker, policy_api.DIFF_RULES, rules.diff)
    rpc.answer(broker, policy_api.SHOW_SETTINGS, workspace.show)
    rpc.answer(broker, policy_api.SET_SETTINGS, workspace.set)
    rpc.answer(broker, policy_api.IMPOSE, containments.impose)
    rpc.answer(broker, policy_api.LIFT, containments.lift)
    rpc.answer(broker, policy_api.IN_FORCE, containments.in_force)
    rpc.answer(broker, policy_api.CONTAINMENT_HISTORY, containments.history)
    service.readiness.append(lambda: notary.follower.fault)
    service.spawn(notary.follower.keep())
    await broker.start()
    yield
