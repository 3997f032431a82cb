"""Measurements on a real local stack. docs/performance.md has the results."""
