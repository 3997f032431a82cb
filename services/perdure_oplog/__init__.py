"""Owns the streams: creates them, serves histories from them, indexes, archives and trims them.

It answers `history.*` (`perdure_contracts.oplog_api`), reads `oplog.>` and the `halts` bucket,
writes `archive.>`, and keeps its index in the PostgreSQL schema `oplog`. It also collects blobs and
exports traces. It never appends to a log.

    provision                          creating the streams
    history, tombstones, cursors       one agent's log, from its stream
    indexer, intake, projection        feeding the index
    batch, rows, words, schema         its rows and tables
    queries, timeline                  asking it
    chores, retention, archiver        moving old frames to the archive
    trimming, collector, references    removing what nothing needs
    exporter, spans                    traces
"""
