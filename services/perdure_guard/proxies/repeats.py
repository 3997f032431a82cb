"""Leaving out of a request what a recent one has already put in the record.

A chat sends its whole history each turn, so recording each request whole would grow with the
square of its length. A run of list items, or another large field, that an earlier request had in
the same field becomes a reference to that exchange.
"""

import hashlib
import json
from collections import deque
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.mcp import Json


class _Earlier(NamedTuple):
    exchange: str
    digests: list[bytes]
    first_place: dict[bytes, int]


class Repeats:
    def __init__(self) -> None:
        self._requests: deque[dict[str, _Earlier]] = deque(maxlen=limits.PROXY_EXCHANGES)

    def shortened(self, exchange: str, request: Json) -> Json:
        short, fields = {}, {}
        for name, value in request.items():
            items = value if isinstance(value, list) else [value]
            texts = [json.dumps(item).encode() for item in items]
            digests = [hashlib.sha256(text).digest()[:16] for text in texts]
            earlier = [each[name] for each in self._requests if name in each]
            kept = _kept(items, digests, [len(text) for text in texts], earlier)
            short[name] = kept if isinstance(value, list) else kept[0]
            places = {digest: place for place, digest in reversed(list(enumerate(digests)))}
            fields[name] = _Earlier(exchange, digests, places)
        self._requests.appendleft(fields)
        return short


def _kept(
    items: list[Any], digests: list[bytes], sizes: list[int], earlier: list[_Earlier]
) -> list[Any]:
    kept, place = [], 0
    while place < len(items):
        runs = (_run(digests, place, each) for each in earlier)
        count, start, exchange = max(runs, key=lambda run: run[0], default=(0, 0, ""))
        if sum(sizes[place : place + count]) > limits.PROXY_REPEATED_BYTES:
            kept.append({"same_as": exchange, "from": start, "count": count})
            place += count
        else:
            kept.append(items[place])
            place += 1
    return kept


def _run(digests: list[bytes], place: int, earlier: _Earlier) -> tuple[int, int, str]:
    """How many items from `place` on it has in a row, where they begin there, and its id."""
    start = earlier.first_place.get(digests[place], len(earlier.digests))
    most = min(len(digests) - place, len(earlier.digests) - start)
    differing = (n for n in range(most) if digests[place + n] != earlier.digests[start + n])
    return next(differing, most), start, earlier.exchange
