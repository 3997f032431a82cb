"""The cluster's replicas, their load, and who owns each shard."""

from fastapi import Request

from perdure_contracts.base import now
from perdure_contracts.cluster import ClusterView, NatsView
from perdure_contracts.names import SHARDS
from perdure_contracts.tokens import Permission
from perdure_gateway.access import router_for
from perdure_gateway.cluster import cluster_of

observe = router_for(Permission.OBSERVE)


@observe.get("/v1/cluster")
async def show_cluster(request: Request) -> ClusterView:
    """Each service's replicas, with their health and recent load, and each shard's owner."""
    cluster, at = cluster_of(request), now()
    nats = cluster.nats
    server = nats.connected_server_version if nats.is_connected else None
    return ClusterView(
        nats=NatsView(
            connected=nats.is_connected,
            version=f"{server.major}.{server.minor}.{server.patch}" if server else None,
        ),
        services=cluster.census.services(at, cluster.roster.gone),
        shards=[cluster.roster.owner(shard) for shard in range(SHARDS)],
        times=cluster.census.times(at),
    )
