"""`perdure replay`: `fetching` gets a history, and `running` feeds it to a local agent."""
