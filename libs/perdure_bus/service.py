"""The skeleton of a service: settings, logs, health, the NATS connection, signals."""

import asyncio
import gc
import logging
import resource
import secrets
import signal
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, TypeVar

import uvloop
from faststream.nats import NatsBroker
from faststream.security import SASLPlaintext
from nats.aio.client import Client
from pydantic import ValidationError

from perdure_bus import connection, link
from perdure_bus.cancellation import keep_cancellations
from perdure_bus.health import serve_health
from perdure_bus.logs import configure_logs
from perdure_bus.patience import Patience
from perdure_bus.pulse import Heart
from perdure_bus.settings import NatsSettings, ServiceSettings, faults_of
from perdure_bus.standstill import HalfRestored, enrol
from perdure_contracts.frames import NewerFormat
from perdure_contracts.permissions import inbox_prefix

log = logging.getLogger(__name__)

_REPEAT_SECONDS = 10
_COLLECT_AFTER = (20_000, 1, 1)
"""With Python's 700 objects, a batch of frames is walked again and again. With its 10 and 10 for
the older generations, unloaded agents would then pile up for one long pause."""

Settings = TypeVar("Settings", bound=ServiceSettings)


class CannotStart(Exception):
    """Ends the service with this text and no traceback. It names the cause and the fix."""


class Service(Generic[Settings]):
    """What a service's `app.py` is given to wire itself up."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        broker: NatsBroker,
        nats: Client,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self.replica = f"{name}-{secrets.token_hex(6)}"
        """The id of this process."""
        self.settings = settings
        self.broker = broker
        self.nats = nats
        self.readiness: list[Callable[[], str | None]] = []
        """Further checks for /readyz. Each returns what is wrong, or nothing."""
        self.remarks: list[Callable[[], str]] = []
        """Lines that /readyz adds to its "ok"."""
        self._tasks = tasks
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until the service stops. If it raises, the process exits, to be restarted."""
        task = self._tasks.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def close(self) -> None:
        # More than once: nats-py swallows a cancellation while it waits to flush.
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=2)


Wiring = Callable[[Service[Settings]], AbstractAsyncContextManager[None]]
"""Sets a service up and calls `broker.start()`, yields while it runs, then winds it down."""


def run(name: str, settings_type: type[Settings], wiring: Wiring[Settings]) -> None:
    """Run a service until SIGTERM or SIGINT."""
    try:
        settings = settings_type()
    except ValidationError as error:
        for fault in faults_of(error):
            print(f"The {name} service cannot start. {fault}", file=sys.stderr)
        raise SystemExit(2) from None
    configure_logs(name, settings.log_level, settings.redactor())
    keep_cancellations()
    tune_collector()
    status = 0
    try:
        uvloop.run(_serve(name, settings, wiring))
    except* (CannotStart, HalfRestored, NewerFormat) as faults:
        print(f"The {name} service cannot start. {faults.exceptions[0]}", file=sys.stderr)
        status = 1  # Python 3.11.2 would put a SystemExit from here in a group, and print that.
    if status:
        raise SystemExit(status)


def tune_collector() -> None:
    gc.freeze()  # What has been imported stays, so no collection need look at it again.
    gc.set_threshold(*_COLLECT_AFTER)
    gc.enable()


def allow_many_descriptors() -> None:
    """For workers or connections. The usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def make_broker(name: str, settings: NatsSettings) -> NatsBroker:
    last, quiet_until = "", 0.0

    async def report(error: Exception) -> None:
        nonlocal last, quiet_until
        advice = connection.misconfiguration(error)
        text = advice or f"NATS: {error!r}"
        # A server that refuses us is tried four times a second.
        if text != last or time.monotonic() > quiet_until:
            last, quiet_until = text, time.monotonic() + _REPEAT_SECONDS
            log.log(logging.ERROR if advice else logging.WARNING, "%s", text)

    password = settings.nats_password.get_secret_value()
    return NatsBroker(
        settings.nats_urls,
        name=name,
        security=SASLPlaintext(settings.nats_user, password, ssl_context=settings.nats_tls()),
        inbox_prefix=inbox_prefix(settings.nats_user),
        error_cb=report,
        max_reconnect_attempts=-1,
        reconnect_time_wait=connection.RECONNECT_SECONDS,  # type: ignore[arg-type]  # A fraction.
        ping_interval=connection.PING_SECONDS,
        pending_size=connection.PENDING_BYTES,
        graceful_timeout=1,
        apply_types=False,
        logger=None,
    )


async def _serve(name: str, settings: Settings, wiring: Wiring[Settings]) -> None:
    stop = asyncio.Event()
    serving: Service[Settings] | None = None
    main = asyncio.current_task()
    assert main

    def on_signal() -> None:
        # A service that is still waiting for NATS has nothing to wind down.
        if serving is None and not stop.is_set():
            main.cancel()
        stop.set()

    def unready() -> str | None:
        if serving is None or stop.is_set():
            return "stopping" if stop.is_set() else "starting"
        if not serving.nats.is_connected:
            return "not connected to NATS"
        return next(filter(None, (check() for check in serving.readiness)), None)

    def remarks() -> list[str]:
        return [remark() for remark in serving.remarks] if serving else []

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)
    broker = make_broker(name, settings)
    try:
        with serve_health(settings, unready, remarks):
            async with asyncio.TaskGroup() as tasks:
                service = Service(name, settings, broker, await broker.connect(), tasks)
                if fault := connection.shortfall(service.nats):
                    raise CannotStart(fault)
                service.spawn(_end_with_connection(service.nats))
                await enrol(service.nats)
                heart = Heart(service.nats, name, service.replica, unready)
                service.spawn(heart.keep())
                async with wiring(service):
                    await Patience()(_be_subscribed, service.nats)
                    serving = service
                    await heart.beat()
                    log.info("The %s service is ready", name)
                    await stop.wait()
                    await heart.beat()
                await service.close()
    except asyncio.CancelledError:
        log.info("The %s service was stopped while it started", name)
    finally:
        await _disconnect(broker)


async def _be_subscribed(nats: Client) -> None:
    """Or a request to a service that has just said it is ready could find no responders."""
    # nats-py's ping overtakes what it has yet to send, so only a second one proves anything.
    await nats.flush()
    await nats.flush()


async def _end_with_connection(nats: Client) -> None:
    await link.watch(nats)
    cause = nats.last_error and connection.misconfiguration(nats.last_error)
    raise ConnectionError(f"NATS has closed the connection. {cause or nats.last_error}")


async def _disconnect(broker: NatsBroker) -> None:
    try:
        await asyncio.wait_for(broker.stop(), 2)
    except Exception as error:  # noqa: BLE001 - the process is ending, and NATS may be gone
        log.warning("Could not leave NATS cleanly: %r", error)
