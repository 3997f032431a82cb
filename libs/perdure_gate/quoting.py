"""Users' text inside a message."""

from perdure_contracts import limits
from perdure_contracts.payloads import storable


def quoted(text: str) -> str:
    """`text` on one line, with nothing invisible in it, as a string that YAML reads back."""
    escaped = storable(text, limits.QUOTED_CHARS).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped) + '"'
