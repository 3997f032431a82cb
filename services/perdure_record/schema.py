"""The index's tables. Any change to them, or to what is projected into them, raises the version.

Text is indexed by runs of entries, not by entry. Most words recur from one entry to the next, so
that costs a fraction of the writes, and needs no extension. The newest entries are in no run until
there are enough for one, and a search reads them all.
"""

from perdure_bus.postgres import Schema

SCHEMA = Schema(
    "record",
    version=2,
    definition="""
    CREATE TABLE position (
        only_row boolean PRIMARY KEY DEFAULT true,
        identity text NOT NULL, -- Of the stream.
        sequence bigint NOT NULL,
        size bigint NOT NULL,
        loose bigint NOT NULL, -- The first entry that is in no run.
        loose_chars bigint NOT NULL
    );

    CREATE TABLE entries (
        index bigint PRIMARY KEY,
        at bigint NOT NULL,
        kind text COLLATE "C" NOT NULL,
        source text COLLATE "C" NOT NULL,
        machine text COLLATE "C",
        session text COLLATE "C",
        tool text COLLATE "C",
        verdict text COLLATE "C",
        outcome text COLLATE "C",
        call_id text COLLATE "C",
        hold text COLLATE "C",
        about bigint[],
        words text COLLATE "C" NOT NULL,
        body bytea NOT NULL -- The event, as JSON. jsonb cannot hold a NUL.
    );
    CREATE INDEX ON entries (kind, index);
    CREATE INDEX ON entries (source, index);
    CREATE INDEX ON entries (machine, index) WHERE machine IS NOT NULL;
    CREATE INDEX ON entries (session, index) WHERE session IS NOT NULL;
    CREATE INDEX ON entries (tool, index) WHERE tool IS NOT NULL;
    CREATE INDEX ON entries (verdict, index) WHERE verdict IS NOT NULL;
    CREATE INDEX ON entries (outcome, index) WHERE outcome <> 'ok';
    CREATE INDEX ON entries (hold) WHERE hold IS NOT NULL;
    CREATE INDEX ON entries USING gin (about) WHERE about IS NOT NULL;

    CREATE TABLE runs (
        first bigint PRIMARY KEY,
        last bigint NOT NULL,
        earliest bigint NOT NULL,
        latest bigint NOT NULL,
        words tsvector NOT NULL
    );
    ALTER TABLE runs ALTER words SET STORAGE EXTERNAL; -- Compressing it gains little.
    CREATE INDEX ON runs USING gin (words)
    """,
)
