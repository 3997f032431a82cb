"""Owns the streams: creates them, serves agents' histories from them, and indexes them.

It answers `history.*` (`perdure_contracts.oplog_api`), reads `oplog.>` and the `halts` bucket, and
keeps its index in the PostgreSQL schema `oplog`. It never appends to a log.
"""
