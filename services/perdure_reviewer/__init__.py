"""Owns held calls: keeps them, takes rulings on them, and tells whoever waits.

It answers `holds.*` (`perdure_contracts.holds`), writes `hold.>` and `unsettled.>`, and nudges
agents through their executors. It announces holds to a webhook, and deploys and invokes the
reviewer agent, which is `agent.py`. It needs no database.
"""
