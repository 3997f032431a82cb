"""The bound on wrong tokens that one address may try at one gateway's sign-in."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

_CROWD = "*"
"""Stands for all the addresses that there is no room to tell apart."""


class Attempts:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began = clock()
        self._failures = Counter[str]()

    @contextlib.contextmanager
    def counted(self, address: str) -> Iterator[None]:
        """An attempt has failed until it succeeds, or many at once would all be let in."""
        if self._clock() - self._began >= 60:
            self._began, self._failures = self._clock(), Counter()
        failures = self._failures
        if address not in failures and len(failures) >= limits.FAILED_SIGN_IN_ADDRESSES:
            address = _CROWD
        if failures[address] >= limits.FAILED_SIGN_INS_A_MINUTE:
            raise Refusal(
                Code.OVERLOADED,
                "Too many wrong tokens have come from your address. Try again in a minute, "
                "or sign in with `perdure console`.",
            )
        failures[address] += 1
        try:
            yield
        except Refusal:
            if failures[address] == limits.FAILED_SIGN_INS_A_MINUTE:
                log.warning("Too many failed sign-ins from %s. It must wait.", address)
            raise
        failures[address] -= 1
