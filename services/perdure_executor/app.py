"""Wires the executor."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.policy import PolicyFollower
from perdure_bus.redaction import RedactorFollower
from perdure_bus.roster import Roster
from perdure_bus.service import Service, allow_many_descriptors
from perdure_bus.storage import Storage
from perdure_contracts import executor_api as api
from perdure_executor.backlog import Backlog
from perdure_executor.deployments import Deployments
from perdure_executor.node import Node
from perdure_executor.ownership import Ownership
from perdure_executor.requests.routes import answer_all
from perdure_executor.scratch import Scratch
from perdure_executor.seating import Seating
from perdure_executor.secrets.vault import Vault
from perdure_executor.settings import ExecutorSettings
from perdure_executor.web.egress import Egress
from perdure_executor.workers.forks import ForkServer
from perdure_executor.workers.pool import Pool
from perdure_sandbox.layers import Layer, probe

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def wire(forks: ForkServer, service: Service[ExecutorSettings]) -> AsyncIterator[None]:
    settings, executor = service.settings, service.replica
    allow_many_descriptors()
    layers = await asyncio.to_thread(_layers_in_force, settings)
    with (
        contextlib.closing(Scratch(settings.work_dir, executor)) as scratch,
        contextlib.closing(Pool(forks, settings, layers, scratch)) as pool,
    ):
        storage = await Storage.open(service.nats)
        vault = await Vault.attach(storage.jetstream, settings.secrets_key)
        policy = PolicyFollower(storage, settings.policy_public_key)
        node = Node(
            id=executor,
            settings=settings,
            nats=service.nats,
            storage=storage,
            policy=policy,
            redactors=RedactorFollower(
                storage, policy, settings.redaction_key, settings.secrets_key
            ),
            roster=Roster(service.nats, executor),
            spawn=service.spawn,
            scratch=scratch,
            pool=pool,
            seating=Seating(storage, pool, scratch),
            deployments=Deployments(storage, pool, scratch),
            vault=vault,
            egress=Egress(vault),
            backlog=Backlog(settings.backlog_bytes),
        )
        await node.current_policy()  # An executor that cannot judge a call must take no shard.
        ownership = Ownership(service.nats, node)
        await ownership.open()

        rpc.answer(service.broker, api.DEPLOY, node.deployments.deploy)
        vault.answer_on(service.broker)
        await answer_all(service.broker, service.nats, ownership.residents, executor)
        await service.broker.start()

        if node.roster.members:  # They serve its shards better than it could until then.
            await forks.has_started.wait()
        service.readiness.append(ownership.unready)
        service.readiness.append(lambda: node.policy.fault)
        service.spawn(node.policy.keep())
        service.spawn(node.redactors.keep())
        service.spawn(node.roster.keep())
        service.spawn(ownership.take_part())
        service.spawn(ownership.residents.unload_idle())
        service.spawn(pool.end_unused())
        log.info("This is %s. Layers in force: %s", executor, ", ".join(sorted(layers)) or "none")
        yield
        await ownership.leave()
        await node.sandboxes.close_all()


def _layers_in_force(settings: ExecutorSettings) -> frozenset[Layer]:
    support = probe()
    layers = frozenset(layer for layer in Layer if support[layer].available) - settings.layers_off
    if layer := min(settings.layers_required - layers, default=None):
        why = "PERDURE_LAYERS_OFF names it." if layer in settings.layers_off else support[layer].fix
        raise SystemExit(f"The executor cannot start: it requires the {layer} layer. {why}")
    return layers
