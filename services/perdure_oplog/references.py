"""Which blobs a stored message names."""

import re

from perdure_contracts.payloads import Blob

_REFERENCE = re.compile(rb'sha256\\*":\\*"([0-9a-f]{64})\\*",\\*"size\\*":([0-9]{1,18})')


def blobs_named(body: bytes) -> dict[str, Blob]:
    """By hash. It may find too many, as when a user's text looks like a reference.

    The bytes are searched, not parsed. So it also finds those in JSON text that is itself a value,
    in a frame that is damaged, and in a field that only a later release knows.
    """
    found = ((name.decode(), int(size)) for name, size in _REFERENCE.findall(body))
    return {name: Blob(sha256=name, size=size) for name, size in found}
