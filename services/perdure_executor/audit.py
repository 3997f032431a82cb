"""The journal of an ephemeral agent, which has no log."""

from collections.abc import AsyncIterator

from perdure_contracts.entries import Denial, End, Entry, Judged, Log, Report, Start
from perdure_contracts.frames import WRITER_HEADER, Head, Lineage, encode_frame
from perdure_contracts.streams import audit_subject
from perdure_executor.journal import Journal, Unsent

_AUDITED = (Start, End, Denial, Judged)


class AuditJournal(Journal):
    """Keeps its entries in memory. Frames with a call go to the audit stream before the effect."""

    durable = False

    async def load(self) -> None:
        self._sent: list[Unsent] = []
        self._audited = 0

    async def confirm(self, since: float = 0) -> None:
        """Nobody else can know of this copy."""

    def _pending(self) -> list[Unsent]:
        return [*self._sent, *self._unsent]

    async def _stored(self, lineage: Lineage, end: Head) -> AsyncIterator[Entry]:
        for sent in self._sent:
            if sent.entry.index < end.length:
                yield sent.entry

    async def _append(self, frame: list[Unsent]) -> None:
        if any(isinstance(each.entry, _AUDITED) for each in frame):
            # With whatever was held back, so that the record can tell whose call it is.
            entries = self._sent[self._audited :] + frame
            await self._put_blobs(entries)
            body = encode_frame(
                "",
                [e.encoded for e in entries if not isinstance(e.entry, Log | Report)],
                margin=self.margin.glosses(each.entry for each in entries),
                incarnation=self.state.incarnation,
            )
            identity = f"{self.state.incarnation}-{self._audited}"
            headers = {WRITER_HEADER: self._executor, "Nats-Msg-Id": identity}
            await self._storage.audit.append(audit_subject(self.agent), body, headers)
            self._audited += len(entries)
        self._sent += frame
        self.head = Head(length=len(self._sent))
