"""The index's tables. Any change to them, or to what is projected into them, raises the version.

Users' text is kept as UTF-8 in `bytea`, since `text` cannot hold a NUL. Agents' ids are printable.
"""

from perdure_bus.postgres import Schema
from perdure_oplog.spans import EVENTS

MILESTONES = ("claim", "snapshot", "crash", "park", "resume", "update", "revert", "fork")

SCHEMA = Schema(
    "oplog",
    version=3,
    definition=f"""
    CREATE TABLE positions (
        stream text PRIMARY KEY,
        identity text NOT NULL,
        sequence bigint NOT NULL,
        began_at bigint NOT NULL -- Where the stream ended when this index was created.
    );

    CREATE TABLE agents (
        agent text COLLATE "C" PRIMARY KEY,
        sequence bigint NOT NULL,
        hash text NOT NULL,
        length bigint NOT NULL,
        first bigint NOT NULL,
        deleted boolean NOT NULL,
        revisions bytea[] NOT NULL,
        revised_at bigint[] NOT NULL,
        executor bytea NOT NULL,
        created_at bigint NOT NULL,
        updated_at bigint NOT NULL,
        invocations bigint NOT NULL,
        unfinished bigint[] NOT NULL,
        running bigint,
        parked bytea,
        interrupted boolean NOT NULL,
        warning bytea,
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
        began bigint,
        ended bigint,
        PRIMARY KEY (agent, index)
    );

    CREATE TABLE entries (
        agent text COLLATE "C",
        index bigint,
        at bigint NOT NULL,
        kind text NOT NULL,
        start bigint,
        running bigint,
        tool bytea,
        outcome text,
        words bytea NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (agent, index)
    );
    CREATE INDEX ON entries (at, agent, index);
    CREATE INDEX ON entries (tool, at) WHERE tool IS NOT NULL;
    CREATE INDEX ON entries (outcome, at) WHERE outcome <> 'ok';
    CREATE INDEX ON entries (agent, index) WHERE kind IN {tuple(EVENTS)};
    CREATE INDEX ON entries (agent, index) WHERE kind IN {MILESTONES};

    CREATE TABLE chores (
        agent text COLLATE "C" PRIMARY KEY,
        base bigint NOT NULL
    );

    CREATE TABLE spans (
        id bigserial PRIMARY KEY,
        agent text COLLATE "C" NOT NULL,
        opened bigint NOT NULL,
        closed bigint NOT NULL,
        leased_until timestamptz NOT NULL DEFAULT '-infinity'
    );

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
        a.agent, executor, created_at, updated_at, invocations, first, warning,
        coalesce(revisions[cardinality(revisions)], '') AS revision,
        a.length - first AS entries,
        cardinality(unfinished) AS unfinished,
        coalesce(damage, h.reason, parked) AS reason,
        CASE
            WHEN damage IS NOT NULL THEN 'corrupt'
            WHEN h.status IS NOT NULL THEN h.status
            WHEN interrupted THEN 'interrupted'
            WHEN parked IS NOT NULL THEN 'parked'
            WHEN cardinality(unfinished) > 0 THEN 'running'
            ELSE 'idle'
        END AS status
    FROM agents a
    LEFT JOIN halts h ON h.agent = a.agent
        AND (h.length = a.length OR h.status = 'corrupt' AND h.at > updated_at)
    WHERE NOT deleted OR damage IS NOT NULL
    """,
)
