"""Runs an app's code for whoever holds its log: usually a worker, on the executor's behalf."""

# Now, and not when an agent first uses one, in the middle of an invocation.
from perdure import _agents, _saga, _secrets, _talking  # noqa: F401
