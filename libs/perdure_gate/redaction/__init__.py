"""Finds secrets and personal data by their patterns, and puts keyed placeholders in their place.

RE2 finds where something may be (`finders`), and a reader looks around that place. The search is
repeated on the text with its escapes undone (`escapes`), and what was found is then cut so that
replacing it breaks no JSON (`framing`).
"""

from perdure_gate.redaction.finds import PLACEHOLDER
from perdure_gate.redaction.redactor import Redacted, Redactor, Span

__all__ = ["PLACEHOLDER", "Redacted", "Redactor", "Span"]
