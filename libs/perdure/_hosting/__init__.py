"""Runs an app's code for whoever holds its log: usually a worker, on the executor's behalf."""

# `perdure` imports these lazily, which here would be in the middle of an agent's invocation.
from perdure import _agents, _saga, _secrets, _talking  # noqa: F401
