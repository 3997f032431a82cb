"""Runs the models: one finds names and addresses, and one scores text for prompt injection.

It answers `models.*` (`perdure_contracts.models_api`), follows the policy for its settings, and
stores nothing. Everything else goes on without it. Only `pretrained` needs `perdure[models]`.
"""
