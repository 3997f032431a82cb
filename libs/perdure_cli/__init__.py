"""The `perdure` command, and the local stack that it starts."""
