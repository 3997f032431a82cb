"""What the entries of one frame mean for the record. There is no I/O here."""

from typing import Any

from perdure_contracts import entries as e
from perdure_contracts.calls import Call, Machine, Returned, Session, Tool, User
from perdure_contracts.margins import Gloss, GlossedFrame, Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.record import Event, Kind
from perdure_contracts.rules import STRICTNESS, Verdict
from perdure_contracts.web import HttpResponse
from perdure_gate.events import kinds_in
from perdure_gate.redaction.finds import STORED_SECRET
from perdure_record.sources.source import Harvest, arguments, value_of

PAYLOADS = {
    "start": "args",
    "verdict": "args",
    "end": "result",
    "invoke": "args",
    "schedule": "args",
    "finish": "result",
    "complete": "value",
}
"""By kind of entry, the field whose text `tell` needs."""

# The kind and action of the event, and the entry's fields for `name`, `by`, `text` and `details`.
_PLAIN: dict[str, tuple[Kind, str, str, str, str, set[str]]] = {
    "invoke": ("invocation", "accepted", "method", "caller", "", {"index", "schedule"}),
    "finish": ("invocation", "finished", "", "", "", {"invocation"}),
    "cancel": ("invocation", "cancelled", "", "by", "", {"invocation"}),
    "schedule": ("invocation", "scheduled", "method", "caller", "", {"id", "next", "cron", "zone"}),
    "unschedule": ("invocation", "unscheduled", "", "by", "", {"id"}),
    "denial": ("denial", "", "resource", "", "reason", {"verb"}),
    "create": ("agent", "created", "", "", "", {"revision"}),
    "fork": ("agent", "forked", "source", "by", "", {"to", "revision"}),
    "revert": ("agent", "reverted", "", "by", "", {"to"}),
    "update": ("agent", "updated", "", "by", "", {"revision"}),
    "delete": ("agent", "deleted", "", "by", "", set()),
    "park": ("agent", "parked", "", "by", "reason", set()),
    "resume": ("agent", "resumed", "", "by", "", set()),
    "complete": ("agent", "promise-completed", "name", "by", "", set()),
    "grant": ("agent", "card-granted", "id", "by", "", {"card", "derived"}),
    "revoke": ("agent", "card-revoked", "id", "by", "", set()),
}
_OF_CALLS = ("start", "verdict", "hold", "end")
_UNAUDITED = ("create", "finish")
"""An ephemeral agent is created for each invocation, whose end is audited only by chance."""

_NOWHERE, _NOBODY = Machine(), User()
_ARGS, _RESULT = "/call/args", "/call/result/text"


class Teller:
    """A call's entries may lie in several frames. Within a batch they still make one event."""

    def __init__(self, agent: AgentId, harvest: Harvest) -> None:
        self.session = str(agent)
        self._client = agent.type
        self._harvest = harvest
        self._margin: dict[int, Gloss] = {}
        self._prefix = ""

    def open(self, frame: GlossedFrame) -> None:
        self._margin = {gloss.entry: gloss for gloss in frame.margin}
        self._prefix = f"{frame.incarnation[:12]}-" if frame.incarnation else ""

    def knows(self, entry: e.Entry) -> bool:
        if self._prefix and entry.kind in _UNAUDITED:
            return False
        return entry.kind in _OF_CALLS or entry.kind in _PLAIN

    def tell(self, entry: e.Entry, text: str | None) -> None:
        """`text` is that of the entry's payload, if it has one that could be read."""
        match entry:
            case e.Start():
                self._start(entry, text)
            case e.Judged():
                self._judge(entry, self._gloss(entry), text)
            case e.Held():
                if asked := self._harvest.unfinished.get(self._key(entry.start, "ask")):
                    asked.hold = entry.id
            case e.End():
                self._end(entry, text)
            case _:
                self._plain(entry, text)

    def _start(self, start: e.Start, text: str | None) -> None:
        gloss = self._margin.get(start.index) or Gloss(entry=0, tool=Tool(name=start.tool))
        event, call = self._of_call("call", start, start.index, gloss.tool)
        if text is None:
            _lacks(event, _ARGS)
        else:
            call.args = arguments(text)
        if start.via == "http":
            # The log has only its digest.
            event.details = {"body": call.args.pop("body", None)}
            _lacks(event, f"{_ARGS}/body")
        self._harvest.unfinished[self._key(start.index, "call")] = event
        for judgement in gloss.judged:
            self._verdict(start, start.index, gloss.tool, judgement, None)

    def _judge(self, entry: e.Judged | e.End, gloss: Gloss, args: str | None = None) -> None:
        for judgement in gloss.judged:
            self._verdict(entry, entry.start, gloss.tool, judgement, args)

    def _verdict(
        self, entry: e.Entry, start: int, tool: Tool, judgement: Judgement, args: str | None
    ) -> None:
        if judgement.cleared is not None:
            verdict, is_rewritten = Verdict(revision=judgement.cleared), False
        elif isinstance(entry, e.Judged):
            verdict, is_rewritten = entry.verdict, entry.args is not None
        else:
            return
        unfinished = self._harvest.unfinished
        event = unfinished.pop(self._key(start, "call"), None)
        if event is None or is_rewritten or judgement.stage == "result":
            event, _ = self._of_call("verdict", entry, start, tool)
        assert event.call
        event.verdict, event.call.tool, event.call.session.labels = verdict, tool, judgement.labels
        if is_rewritten:
            event.action, event.call.args = "rewritten", arguments(args or "{}")
            if args is None:
                _lacks(event, _ARGS)
            elif judgement.masked:
                event.redaction.changed = {_ARGS: (STORED_SECRET,)}
        if verdict.action == "ask":
            unfinished[self._key(start, "ask")] = event
        if judgement.stage == "result":
            event.call.result = Returned(
                injection_score=verdict.injection_score or 0,
                injection_coverage=verdict.injection_coverage or 0,
                findings=judgement.findings,
            )
            _lacks(event, _RESULT)
            unfinished[self._key(start, "result")] = event

    def _end(self, end: e.End, text: str | None) -> None:
        self._judge(end, gloss := self._gloss(end))
        event = self._harvest.unfinished.pop(self._key(end.start, "result"), None)
        event = event or self._of_call("result", end, end.start, gloss.tool)[0]
        assert event.call
        event.kind, event.at, event.outcome, event.error = "result", end.at, end.outcome, end.error
        result = event.call.result = event.call.result or Returned()
        event.redaction.absent = tuple(each for each in event.redaction.absent if each != _RESULT)
        is_withheld = event.verdict and STRICTNESS[event.verdict.action] > STRICTNESS["redact"]
        # A webhook's URL lets whoever has it complete the promise.
        if is_withheld or gloss.via == "webhook" or (text is None and end.result):
            _lacks(event, _RESULT)
        elif end.error:
            result.text = end.error.message
        elif gloss.via == "http":
            response = HttpResponse.model_validate_json(text or "{}")
            result.text = response.body.decode(errors="replace")
            event.details = {"status": response.status}
        else:
            text = text or "null"
            result.text = value_of(text) if text.startswith('"') else text
        if kinds := kinds_in(result.text):  # A `redact` rule has cleaned it, after it was judged.
            event.redaction.changed = {_RESULT: kinds}

    def _plain(self, entry: e.Entry, text: str | None) -> None:
        kind, action, *named, detailed = _PLAIN[entry.kind]
        name, by, words = (getattr(entry, each, None) or "" for each in named)
        details = entry.model_dump(mode="json", include=detailed, exclude_none=True)
        event = self._event(kind, entry, action=action, name=name, by=by, text=words)
        event.details = details
        if field := PAYLOADS.get(entry.kind):
            if text is not None:
                details[field] = value_of(text)
            elif getattr(entry, field):
                _lacks(event, f"/details/{field}")
        if isinstance(entry, e.Finish):
            event.outcome, event.error = entry.outcome, entry.error
        elif isinstance(entry, e.Invoke):
            details["invocation"] = details.pop("index")
        elif isinstance(entry, e.Denial) and entry.start is not None:
            event.call_id = f"{self._prefix}{entry.start}"

    def _gloss(self, entry: e.Judged | e.End) -> Gloss:
        """A frame without a margin still says what was decided, if not of which tool."""
        judged = [Judgement(stage=entry.stage)] if isinstance(entry, e.Judged) else []
        return self._margin.get(entry.index) or Gloss(entry=0, tool=Tool(name=""), judged=judged)

    def _of_call(self, kind: Kind, entry: e.Entry, start: int, tool: Tool) -> tuple[Event, Call]:
        session = Session(id=self.session)
        call = Call(client=self._client, session=session, machine=_NOWHERE, user=_NOBODY, tool=tool)
        return self._event(kind, entry, call_id=f"{self._prefix}{start}", call=call), call

    def _event(self, kind: Kind, entry: e.Entry, **fields: Any) -> Event:
        where = {"client": self._client, "session": self.session}
        return self._harvest.add(Event(kind=kind, at=entry.at, source="agent", **where, **fields))

    def _key(self, start: int, stage: str) -> tuple[str, str, str]:
        return self.session, f"{self._prefix}{start}", stage


def _lacks(event: Event, pointer: str) -> None:
    event.redaction.absent += (pointer,)
