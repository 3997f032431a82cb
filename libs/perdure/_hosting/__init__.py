"""Runs an app's code for whoever holds its log: usually a worker, on the executor's behalf."""
