"""Wires the executor."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.service import Service
from perdure_bus.storage import Storage
from perdure_contracts import executor_api as api
from perdure_executor.deployments import Deployments
from perdure_executor.node import Node
from perdure_executor.ownership import Ownership
from perdure_executor.requests import Requests
from perdure_executor.scratch import Scratch
from perdure_executor.seating import Seating
from perdure_executor.settings import ExecutorSettings
from perdure_executor.workers.pool import Pool
from perdure_sandbox.layers import Layer, probe

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def wire(service: Service[ExecutorSettings]) -> AsyncIterator[None]:
    settings, executor = service.settings, f"executor-{secrets.token_hex(6)}"
    layers = await asyncio.to_thread(_layers_in_force, settings)
    with (
        contextlib.closing(Scratch(settings.work_dir, executor)) as scratch,
        contextlib.closing(Pool(settings, layers, scratch)) as pool,
    ):
        storage = await Storage.open(service.nats)
        deployments = Deployments(storage, pool, scratch)
        node = Node(executor, storage, scratch, pool, Seating(pool, scratch), deployments)
        ownership = Ownership(service.nats, node)
        await ownership.open()

        broker, requests = service.broker, Requests(ownership.residents, storage.blobs)
        rpc.answer(broker, api.DEPLOY, deployments.deploy)
        rpc.answer(broker, api.INVOKE, requests.invoke, executor=executor)
        rpc.answer(broker, api.AWAIT, requests.await_, executor=executor)
        rpc.answer(broker, api.RESUME, requests.resume, executor=executor)
        rpc.answer(broker, api.LIST_FILES, requests.list_files, executor=executor)
        rpc.answer(broker, api.READ_FILE, requests.read_file, executor=executor)
        await broker.start()

        service.readiness.append(ownership.unready)
        service.spawn(ownership.roster.keep())
        service.spawn(ownership.take_part())
        service.spawn(ownership.residents.unload_idle())
        service.spawn(pool.end_unused())
        log.info("This is %s. Layers in force: %s", executor, ", ".join(sorted(layers)) or "none")
        yield
        await ownership.leave()


def _layers_in_force(settings: ExecutorSettings) -> frozenset[Layer]:
    support = probe()
    layers = frozenset(layer for layer in Layer if support[layer].available) - settings.layers_off
    for layer in sorted(settings.layers_required - layers):
        why = "PERDURE_LAYERS_OFF names it." if layer in settings.layers_off else support[layer].fix
        raise SystemExit(f"The executor cannot start: it requires the {layer} layer. {why}")
    return layers
