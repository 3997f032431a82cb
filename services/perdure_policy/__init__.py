"""Owns the workspace's rules, settings and containment: checks each change, signs and stores it.

It answers `rules.*`, `settings.*` and `containment.*` (`perdure_contracts.policy_api`), and writes
`policy.>`. It keeps nothing else. Enforcement points follow that stream, and never ask it.
"""
