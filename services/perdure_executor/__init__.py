"""The executor owns agents: it replays them, gates their calls and appends to their logs.

It answers the endpoints of `perdure_contracts.executor_api`, and is the only writer of `oplog.>`
and of the apps, revisions, checkpoints and halts buckets. It never imports an app: `workers`
starts and talks to the processes that do, and `worker` is what runs inside them.
"""
