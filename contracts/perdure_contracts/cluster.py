"""The cluster, as the HTTP API shows it."""

from typing import Literal

from perdure_contracts.base import Contract
from perdure_contracts.http import Timestamp
from perdure_contracts.pulses import Load

ReplicaState = Literal["starting", "ready", "unready", "stopping", "stopped", "lost"]
ServiceState = Literal["healthy", "degraded", "down", "absent"]


class ReplicaView(Contract):
    replica: str
    host: str
    version: str
    started_at: Timestamp
    heard_at: Timestamp
    state: ReplicaState
    """One that is `lost` has fallen silent without saying that it would stop."""
    fault: str | None
    load: Load
    """Empty, if it is stopped or lost."""
    history: dict[str, list[float | None]]
    """By field of `load`: its value at each of the cluster's `times`."""


class ServiceView(Contract):
    service: str
    state: ServiceState
    """`degraded`: some replicas are ready, and some unready. `absent`: it is optional, and off."""
    replicas: list[ReplicaView]


class NatsView(Contract):
    """The server that this gateway talks to."""

    connected: bool
    version: str | None


class ClusterView(Contract):
    nats: NatsView
    services: list[ServiceView]
    shards: list[str | None]
    """Each shard's owner."""
    times: list[Timestamp]
    """They reach back no further than the start of the gateway that answers."""
