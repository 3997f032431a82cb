"""The streams that entries are derived from. Each message is read by itself, with no state."""
