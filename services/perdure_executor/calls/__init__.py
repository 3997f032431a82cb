"""Takes each call from its Start to its End. `open_calls` has the table of the ways to do that."""
