"""Learning what other replicas have done, by reading on in both streams.

The stream's announcements only say when to look, so one that is lost costs a moment.
"""

import contextlib
from collections.abc import Callable, Iterator

from nats.aio.client import Client
from nats.aio.msg import Msg

from perdure_bus.bell import Bell, hear
from perdure_bus.messages import Messages
from perdure_bus.patience import Patience
from perdure_contracts.holds import CHANGED
from perdure_contracts.streams import HOLDS, UNSETTLED
from perdure_reviewer.life import key_of
from perdure_reviewer.store import id_in

_LOOK_SECONDS = 2


class Tail:
    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._announced = Bell()
        self._bells: dict[str, set[Bell]] = {}
        self._read = {UNSETTLED: 0, HOLDS: 0}

    async def open(self, nats: Client) -> None:
        async def on_announcement(_: Msg) -> None:
            self._announced.ring()

        await nats.subscribe(f"{CHANGED}>", cb=on_announcement)
        if last := await Patience()(self._messages.last, HOLDS, ">"):
            self._read[HOLDS] = last.sequence

    async def keep(self, on_unsettled: Callable[[str], object]) -> None:
        """Report every unsettled hold, old and new, and ring the bells of those that change."""
        while True:
            announced = self._announced.next
            await Patience()(self._read_on, HOLDS, self._ring)
            await Patience()(self._read_on, UNSETTLED, on_unsettled)
            await hear(announced, _LOOK_SECONDS)

    @contextlib.contextmanager
    def bell(self, hold_id: str) -> Iterator[Bell]:
        """It rings at each event of the hold's call."""
        key, bell = key_of(hold_id), Bell()
        self._bells.setdefault(key, set()).add(bell)
        try:
            yield bell
        finally:
            self._bells[key].remove(bell)
            if not self._bells[key]:
                del self._bells[key]

    async def _read_on(self, stream: str, report: Callable[[str], object]) -> None:
        while stored := await self._messages.next(stream, ">", self._read[stream]):
            self._read[stream] = stored.sequence
            report(id_in(stored))

    def _ring(self, key: str) -> None:
        for bell in self._bells.get(key, ()):
            bell.ring()
