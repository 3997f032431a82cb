"""The characters that a terminal or a spreadsheet would act on."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """`text` with those characters spelt out."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
