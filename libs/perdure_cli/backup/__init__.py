"""Copying everything in JetStream to one file, and back. See docs/backup.md."""
