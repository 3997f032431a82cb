"""Owns the signed record: derives its entries, redacts and signs them, proves and searches them.

It answers `records.*` (`perdure_contracts.record_api`) and alone writes the stream `RECORD`. It
reads the logs, `AUDIT`, `HOLDS`, `POLICY` and the buckets that have a history, and keeps
its index in the PostgreSQL schema `record`.

    sources, recorder    what has happened since the positions that the record holds
    submissions          what guards and other services send
    cleaning             redacting both
    log                  the one place that appends
    batches, reading     entries, checkpoints and proofs, from the stream alone
    checking             verifying them, a page at a time
    projection, rows     feeding the index
    search, queries      asking it
    words, stretches     where in it a text may be
    backtests            `backtests.*`: trying a draft of the rules on the stream
"""
