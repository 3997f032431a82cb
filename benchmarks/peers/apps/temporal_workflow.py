"""Apart from its worker, since Temporal's sandbox imports this file again for each run."""

from datetime import timedelta

from temporalio import workflow

_PATIENCE = timedelta(minutes=1)


@workflow.defn
class Steps:
    @workflow.run
    async def run(self, steps: int, door: int, local: bool) -> int:
        execute = workflow.execute_local_activity if local else workflow.execute_activity
        received = 0
        for _ in range(steps):
            received += len(await execute("step", start_to_close_timeout=_PATIENCE))
        if door:
            # Heartbeats are how its server learns soonest that an activity's worker has died.
            await workflow.execute_activity(
                "last_step",
                door,
                start_to_close_timeout=_PATIENCE,
                heartbeat_timeout=timedelta(seconds=1),
            )
        return received
