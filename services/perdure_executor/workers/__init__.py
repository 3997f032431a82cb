"""The executor's side of its workers: starting them, talking to them, and sharing them out."""
