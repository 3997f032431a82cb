"""The executor owns agents: it replays them, gates their calls and appends to their logs.

It answers the endpoints of `perdure_contracts.executor_api`, and is the only writer of `oplog.>`
and of the apps, revisions, checkpoints and halts buckets. It never imports an app: `workers`
starts and talks to the processes that do, and `worker` is what runs inside them.

    ownership, tail, agenda    which shards are ours, and which of their agents are due
    handover                   moving an agent between two living executors
    requests, backlog          what callers ask of an agent, and how much may wait
    residents, resident        the agents in memory; each has a journal and a driver
    journal, audit, margin     writing an agent's log, or an ephemeral agent's calls
    history, snapshots         reading a log, and shortening that
    driver                     moving one agent on, turn by turn
    seating, seat, vetting     the agent's copy in a worker, and what that may report
    calls, web, secrets        taking each call from its Start to its End
    recalls                    revoking the cards that an agent has passed on
    deployments, scratch       apps' code, and the folder for it
    node                       what all agents share
"""
