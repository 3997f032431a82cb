"""Precision and recall of redaction, beside Presidio's. docs/models.md has the method."""
