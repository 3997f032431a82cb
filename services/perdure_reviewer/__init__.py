"""Owns held calls: keeps them, takes rulings on them, and tells whoever waits.

It answers `holds.*` (`perdure_contracts.holds`), writes `hold.>` and `unsettled.>`, and nudges
agents through their executors. It needs no database.
"""
