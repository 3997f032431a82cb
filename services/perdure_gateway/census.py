"""The replicas that this gateway has heard lately, and their load over time.

Every gateway hears every pulse, so any of them can answer, and none stores anything.
"""

import logging
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.cluster import ReplicaState, ReplicaView, ServiceState, ServiceView
from perdure_contracts.permissions import RIGHTS
from perdure_contracts.pulses import PULSE, PULSE_CALL, Load, Pulse

log = logging.getLogger(__name__)

_OPTIONAL = {"redaction"}
_STEP = limits.PULSE_SECONDS * SECOND
_SILENCE = limits.PULSE_SILENCE_SECONDS * SECOND
_SPAN = limits.PULSE_HISTORY_SECONDS * SECOND


@dataclass
class _Replica:
    service: str
    pulse: Pulse
    heard_at: Instant
    loads: deque[tuple[Instant, Load]]


class Census:
    """Times are this gateway's own, so a replica's wrong clock does not make it seem lost."""

    def __init__(self, began: Instant) -> None:
        self._began = began
        self._replicas: dict[str, _Replica] = {}
        """The one that was heard longest ago comes first."""

    async def listen(self, nats: Client) -> None:
        async def on_pulse(message: Msg) -> None:
            try:
                pulse = Pulse.model_validate_json(message.data)
            except ValidationError as error:
                log.warning("A pulse on %s cannot be read: %s", message.subject, error)
            else:
                self.hear(message.subject.rpartition(".")[2], pulse, now())

        await nats.subscribe(PULSE.format(service="*"), cb=on_pulse)
        await nats.publish(PULSE_CALL)

    def hear(self, service: str, pulse: Pulse, at: Instant) -> None:
        known = self._replicas.pop(pulse.replica, None)
        # Twice what the span needs, since roll calls add some.
        loads = known.loads if known else deque(maxlen=2 * _SPAN // _STEP)
        loads.append((at, pulse.load))
        self._replicas[pulse.replica] = _Replica(service, pulse, at, loads)
        if len(self._replicas) > limits.PULSE_REPLICAS:
            del self._replicas[next(iter(self._replicas))]

    def times(self, at: Instant) -> list[Instant]:
        """On one grid, so that a chart's past stays as it was from one answer to the next."""
        earliest = max(self._began, at - _SPAN)
        return list(range(earliest - earliest % _STEP + _STEP, at + 1, _STEP))

    def services(self, at: Instant, gone: Collection[str] = ()) -> list[ServiceView]:
        """`gone` are executors that the roster, which is quicker, has found dead."""
        times = self.times(at)
        recent = [one for one in self._replicas.values() if one.heard_at > at - _SPAN]
        recent.sort(key=lambda one: (one.pulse.started_at, one.pulse.replica))
        services = []
        for service in RIGHTS:
            replicas = [
                _view(one, _state(one, at, gone), times) for one in recent if one.service == service
            ]
            state = _service_state(service, {replica.state for replica in replicas})
            services.append(ServiceView(service=service, state=state, replicas=replicas))
        return services


def _state(replica: _Replica, at: Instant, gone: Collection[str]) -> ReplicaState:
    if at - replica.heard_at <= _SILENCE and replica.pulse.replica not in gone:
        return replica.pulse.state
    return "stopped" if replica.pulse.state in ("stopping", "stopped") else "lost"


def _service_state(service: str, states: set[ReplicaState]) -> ServiceState:
    if "ready" in states:
        return "degraded" if "unready" in states else "healthy"
    return "absent" if service in _OPTIONAL and states <= {"stopped"} else "down"


def _view(replica: _Replica, state: ReplicaState, times: Sequence[Instant]) -> ReplicaView:
    is_over = state in ("stopped", "lost")
    # Or for a while its load would be counted beside that of the replica in its place.
    ending = [(replica.heard_at + 1, Load())] if is_over else []
    return ReplicaView(
        **replica.pulse.model_dump(include={"replica", "host", "version", "started_at"}),
        heard_at=replica.heard_at,
        state=state,
        fault=None if is_over else replica.pulse.fault,
        load=Load() if is_over else replica.pulse.load,
        history=_history([*replica.loads, *ending], times),
    )


def _history(
    loads: Sequence[tuple[Instant, Load]], times: Sequence[Instant]
) -> dict[str, list[float | None]]:
    """At each time, the newest load from before it, unless a pulse had been missed by then."""
    waiting, nothing = deque(loads), Load()
    heard_at, load, column = 0, nothing, []
    for at in times:
        while waiting and waiting[0][0] <= at:
            heard_at, load = waiting.popleft()
        column.append(load if at - heard_at < 2 * _STEP else nothing)
    history = {field: [getattr(one, field) for one in column] for field in Load.model_fields}
    return {field: values for field, values in history.items() if set(values) - {None}}
