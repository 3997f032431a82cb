"""Tells the gateways that this replica lives, whether it is ready, and what its metrics say."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable
from importlib.metadata import version

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from prometheus_client import REGISTRY

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.pulses import PULSE, PULSE_CALL, Load, Pulse

# By metric: the field of `Load` that it adds to.
_LEVELS = {
    "process_resident_memory_bytes": "memory",
    "perdure_agents_loaded": "agents",
    "perdure_invocations_queued": "queued",
    "perdure_workers": "workers",
    "perdure_oplog_index_lag": "lag",
    "perdure_record_index_lag": "lag",
}
_TOTALS = {
    "process_cpu_seconds_total": "cpu",
    "perdure_request_seconds_count": "requests",
    "perdure_http_request_seconds_count": "requests",
    "perdure_steps_total": "steps",
}


class Heart:
    """`unready` is the service's /readyz: "starting", "stopping", another fault, or nothing."""

    def __init__(
        self, nats: Client, service: str, replica: str, unready: Callable[[], str | None]
    ) -> None:
        self._nats = nats
        self._subject = PULSE.format(service=service)
        self._unready = unready
        self._self = {"replica": replica, "host": socket.gethostname(), "started_at": now()}
        self._rates: dict[str, float] = {}
        self._version = ""

    async def keep(self) -> None:
        """Beat until cancelled, and then once more."""

        async def answer(_: Msg) -> None:
            await self.beat()

        await self._nats.subscribe(PULSE_CALL, cb=answer)
        before, then = _read(_TOTALS), time.monotonic()
        try:
            while True:
                await asyncio.sleep(limits.PULSE_SECONDS)
                totals, seconds = _read(_TOTALS), time.monotonic() - then
                self._rates = {
                    field: round((total - before.get(field, 0)) / seconds, 3)
                    for field, total in totals.items()
                }
                before, then = totals, then + seconds
                await self.beat()
        finally:
            await self.beat(is_last=True)

    async def beat(self, *, is_last: bool = False) -> None:
        if not self._nats.is_connected:
            return  # It would be buffered, and then pass for news.
        fault = "stopped" if is_last else self._unready()
        if fault in (None, "starting", "stopping", "stopped"):
            health = {"state": fault or "ready"}
        else:
            health = {"state": "unready", "fault": str(fault)}
        self._version = self._version or version("perdure")
        load = Load(**_read(_LEVELS), **self._rates)
        pulse = Pulse.model_validate(self._self | health | {"version": self._version, "load": load})
        with contextlib.suppress(errors.Error):
            await self._nats.publish(self._subject, pulse.model_dump_json().encode())


def _read(fields: dict[str, str]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for metric in REGISTRY.restricted_registry(fields).collect():
        for sample in metric.samples:
            field = fields[sample.name]
            figures[field] = figures.get(field, 0) + sample.value
    return figures
