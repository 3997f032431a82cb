"""Owns the streams: creates them, serves histories from them, indexes, archives and trims them.

It answers `history.*` (`perdure_contracts.oplog_api`), reads `oplog.>` and the `halts` bucket,
writes `archive.>`, and keeps its index in the PostgreSQL schema `oplog`. It also collects blobs and
exports traces. It never appends to a log.
"""
