"""A service's part in backups and restores. See docs/backup.md."""

import time

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import NotFoundError

from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.backups import RESTORING, STANDSTILL


class HalfRestored(Exception):
    def __init__(self) -> None:
        super().__init__(
            "A restore of this cluster has begun and not finished. "
            "Wait for it, or if it was interrupted, run `perdure restore` again."
        )


async def enrol(nats: Client) -> None:
    """Listen for standstills, which also tells a restore that this service runs.

    A restore marks the cluster and then looks for listeners, so one of the two sees the other.
    """
    await _refuse_if_restoring(nats)  # Or a service that keeps failing could hold the restore up.
    await nats.subscribe(STANDSTILL, cb=_stand_still)
    await _refuse_if_restoring(nats)


async def _refuse_if_restoring(nats: Client) -> None:
    try:
        await Patience()(nats.jetstream().stream_info, RESTORING)
    except NotFoundError:
        return
    raise HalfRestored


async def _stand_still(request: Msg) -> None:
    # Blocking the loop holds every writer in the service, with no help from any of them. And it
    # ends by itself, whatever becomes of the backup that asked.
    if request.data.isdigit():
        time.sleep(min(int(request.data[:9]) / 1000, limits.STANDSTILL_SECONDS))  # noqa: ASYNC251
