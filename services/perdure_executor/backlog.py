"""The bound on the memory that queued invocations take, over all of an executor's agents."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge

from perdure_contracts import limits
from perdure_contracts.entries import Invoke
from perdure_contracts.problems import Code, Refusal

_QUEUED = Gauge("perdure_invocations_queued", "Accepted invocations that have not begun.")
_REFUSED = Counter("perdure_requests_refused", "Requests that an executor had no room for.")
_OVERHEAD_BYTES = 2 * limits.KIB


def overloaded(detail: str) -> Refusal:
    _REFUSED.inc()
    return Refusal(Code.OVERLOADED, detail)


class Backlog:
    """It grows with each invocation that has to wait, and shrinks only when it is counted anew."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit = limit_bytes
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._bytes >= self._limit

    def add(self, invoke: Invoke) -> None:
        self._bytes += _size(invoke)

    def recount(self, queued: Iterable[Invoke]) -> None:
        sizes = [_size(invoke) for invoke in queued]
        self._bytes = sum(sizes)
        _QUEUED.set(len(sizes))


def _size(invoke: Invoke) -> int:
    return _OVERHEAD_BYTES + (len(invoke.args) if isinstance(invoke.args, str) else 0)
