"""The Merkle tree of RFC 9162: appending, and making and checking proofs.

A store keeps, with each entry, the hashes that `Frontier.append` returned for it: 64 bytes on
average. A proof reads those of a few dozen entries, however long the log is.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

_HASH_BYTES = 32


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _root_of(subtrees: Sequence[bytes]) -> bytes:
    root = subtrees[-1]
    for left in reversed(subtrees[:-1]):
        root = _parent(left, root)
    return root


class Frontier:
    """The roots of a tree's full subtrees, largest first: one for each bit set in its size."""

    def __init__(self, size: int = 0, subtrees: Iterable[bytes] = ()) -> None:
        self.size = size
        self.subtrees = list(subtrees)
        if len(self.subtrees) != size.bit_count():
            raise ValueError(f"these are not the subtrees of a tree of {size} leaves")

    def append(self, leaf: bytes) -> bytes:
        """Add a leaf's hash. Returns it, followed by the root of each subtree that it fills."""
        filled = top = leaf
        below = self.size
        while below & 1:
            top = _parent(self.subtrees.pop(), top)
            filled += top
            below >>= 1
        self.subtrees.append(top)
        self.size += 1
        return filled

    def root(self) -> bytes:
        return _root_of(self.subtrees) if self.size else sha256().digest()


class Plan:
    """A proof that has yet to be read from a store: fetch `entries`, then call `path`."""

    def __init__(self, spans: Iterable[range]) -> None:
        self._spans = [list(_subtrees(span)) for span in spans]
        self.entries = sorted({entry for span in self._spans for entry, _ in span})

    def path(self, hashes: Mapping[int, bytes]) -> list[bytes]:
        """`hashes` has what was stored with each of `entries`."""
        return [
            _root_of([hashes[entry][at : at + _HASH_BYTES] for entry, at in span])
            for span in self._spans
        ]


def _subtrees(span: range) -> Iterator[tuple[int, int]]:
    """For each full subtree of `span`, its last entry, and where that entry's hashes hold it."""
    start = span.start
    while start < span.stop:
        level = (span.stop - start).bit_length() - 1
        start += 1 << level
        yield start - 1, level * _HASH_BYTES


def _halves(span: range) -> tuple[range, range]:
    middle = 1 << (len(span) - 1).bit_length() - 1
    return span[:middle], span[middle:]


def _inclusion_spans(index: int, size: int) -> list[range]:
    span, spans = range(size), []
    while len(span) > 1:
        left, right = _halves(span)
        span, sibling = (left, right) if index in left else (right, left)
        spans.append(sibling)
    return spans[::-1]


def _consistency_spans(earlier: int, size: int) -> list[range]:
    span, spans = range(size), []
    while span.stop > earlier:
        left, right = _halves(span)
        span, sibling = (left, right) if earlier <= left.stop else (right, left)
        spans.append(sibling)
    # A subtree that starts at 0 is the earlier tree itself, whose root the reader has.
    return [*spans, span][::-1] if span.start else spans[::-1]


def inclusion(index: int, size: int) -> Plan:
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} entries has no entry {index}")
    return Plan(_inclusion_spans(index, size))


def consistency(earlier: int, size: int) -> Plan:
    if not 0 < earlier <= size:
        raise ValueError(f"a tree of {size} entries did not grow from one of {earlier}")
    return Plan(_consistency_spans(earlier, size))


def includes(root: bytes, size: int, index: int, leaf: bytes, path: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(spans := _inclusion_spans(index, size)) != len(path):
        return False
    for span, sibling in zip(spans, path, strict=True):
        leaf = _parent(sibling, leaf) if span.start < index else _parent(leaf, sibling)
    return leaf == root


def extends(
    root: bytes, size: int, earlier_root: bytes, earlier: int, path: Sequence[bytes]
) -> bool:
    if not 0 < earlier <= size or len(spans := _consistency_spans(earlier, size)) != len(path):
        return False
    old = new = earlier_root
    for span, subtree in zip(spans, path, strict=True):
        if span.stop == earlier:
            old = new = subtree
        elif span.stop < earlier:
            old, new = _parent(subtree, old), _parent(subtree, new)
        else:
            new = _parent(new, subtree)
    return old == earlier_root and new == root
