"""Owns held calls: keeps them, takes rulings on them, and tells whoever waits.

It answers `holds.*` (`perdure_contracts.holds`), writes `hold.>` and `unsettled.>`, and nudges
agents through their executors. It announces holds, alerts and flags to webhooks. It deploys and
invokes the reviewer agent and the investigators, which are `agent.py`, and answers `proposals.*`
about the rules that those propose. It needs no database.
"""
