"""The index's tables. Any change to them, or to what is projected into them, raises the version.

Users' text is kept as UTF-8 in `bytea`, since `text` cannot hold a NUL. Agents' ids are printable.
"""

from perdure_bus.postgres import Schema

SCHEMA = Schema(
    "oplog",
    version=1,
    definition="""
    CREATE TABLE positions (
        stream text PRIMARY KEY,
        identity text NOT NULL,
        sequence bigint NOT NULL
    );

    CREATE TABLE agents (
        agent text COLLATE "C" PRIMARY KEY,
        hash text NOT NULL,
        entries bigint NOT NULL,
        revision bytea NOT NULL,
        executor bytea NOT NULL,
        created_at bigint NOT NULL,
        updated_at bigint NOT NULL,
        invocations bigint NOT NULL,
        unfinished bigint NOT NULL,
        parked bytea,
        damage bytea
    );

    CREATE TABLE invocations (
        agent text COLLATE "C",
        index bigint,
        key bytea NOT NULL,
        method bytea NOT NULL,
        caller bytea NOT NULL,
        accepted_at bigint NOT NULL,
        status text NOT NULL,
        finished_at bigint,
        PRIMARY KEY (agent, index)
    );

    CREATE TABLE entries (
        agent text COLLATE "C",
        index bigint,
        at bigint NOT NULL,
        kind text NOT NULL,
        tool bytea,
        outcome text,
        words bytea NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (agent, index)
    );
    CREATE INDEX ON entries (at, agent, index);
    CREATE INDEX ON entries (tool, at) WHERE tool IS NOT NULL;
    CREATE INDEX ON entries (outcome, at) WHERE outcome <> 'ok';

    CREATE TABLE halts (
        key text PRIMARY KEY,
        agent text COLLATE "C" NOT NULL,
        status text NOT NULL,
        reason bytea NOT NULL,
        length bigint NOT NULL,
        at bigint NOT NULL
    );
    CREATE INDEX ON halts (agent);

    -- A halt holds until the log grows. A frame may also be damaged after it was indexed whole:
    -- then the executor reads fewer entries than the index has, and says so after the last of them.
    CREATE VIEW summaries AS
    SELECT
        a.agent, revision, executor, created_at, updated_at, entries, invocations, unfinished,
        coalesce(damage, h.reason, parked) AS reason,
        CASE
            WHEN damage IS NOT NULL THEN 'corrupt'
            WHEN h.status IS NOT NULL THEN h.status
            WHEN parked IS NOT NULL THEN 'parked'
            WHEN unfinished > 0 THEN 'running'
            ELSE 'idle'
        END AS status
    FROM agents a
    LEFT JOIN halts h ON h.agent = a.agent
        AND (h.length = entries OR h.status = 'corrupt' AND h.at > updated_at)
    """,
)
