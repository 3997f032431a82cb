"""What the entries of one frame mean for the record. There is no I/O here.

Each event is written straight out as `Event.body` would give it, since making the models first
would take a fifth of the service's time. A test holds the two together.
"""

from typing import Any

from perdure_contracts import entries as e
from perdure_contracts.base import Contract
from perdure_contracts.calls import Returned, Tool
from perdure_contracts.margins import Gloss, GlossedFrame, Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.record import Kind
from perdure_contracts.rules import STRICTNESS
from perdure_contracts.web import HttpResponse
from perdure_gate.events import Body, kinds_in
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

_ARGS, _RESULT = "/call/args", "/call/result/text"
_SCORES = ("injection_score", "injection_coverage")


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
                    asked["hold"] = entry.id
            case e.End():
                self._end(entry, text)
            case _:
                self._plain(entry, text)

    def _start(self, start: e.Start, text: str | None) -> None:
        gloss = self._margin.get(start.index) or Gloss(entry=0, tool=Tool(name=start.tool))
        event, args = self._of_call("call", start, start.index, gloss.tool), {}
        if text is None:
            _lacks(event, _ARGS)
        else:
            args = arguments(text)
        if start.via == "http":
            # The log has only its digest.
            event["details"] = {"body": args.pop("body", None)}
            _lacks(event, f"{_ARGS}/body")
        _set(event["call"], "args", args)
        self._harvest.unfinished[self._key(start.index, "call")] = event
        for judgement in gloss.judged:
            self._verdict(start, start.index, gloss.tool, judgement, None)

    def _judge(self, entry: e.Judged | e.End, gloss: Gloss, args: str | None = None) -> None:
        for judgement in gloss.judged:
            self._verdict(entry, entry.start, gloss.tool, judgement, args)

    def _verdict(
        self, entry: e.Entry, start: int, tool: Tool, judgement: Judgement, args: str | None
    ) -> None:
        verdict: Body = {"action": "allow"}
        if judgement.cleared is not None:
            _set(verdict, "revision", judgement.cleared)
            is_rewritten = False
        elif isinstance(entry, e.Judged):
            verdict, is_rewritten = verdict | _written(entry.verdict), entry.args is not None
        else:
            return
        unfinished = self._harvest.unfinished
        event = unfinished.pop(self._key(start, "call"), None)
        if event is None or is_rewritten or judgement.stage == "result":
            event = self._of_call("verdict", entry, start, tool)
        call = event["call"]
        event["verdict"], call["tool"] = verdict, _tool(tool)
        _set(call["session"], "labels", [*judgement.labels])
        if is_rewritten:
            event["action"] = "rewritten"
            _set(call, "args", arguments(args or "{}"))
            if args is None:
                _lacks(event, _ARGS)
            elif judgement.masked:
                event["redaction"] = {"changed": {_ARGS: [STORED_SECRET]}}
        if verdict["action"] == "ask":
            unfinished[self._key(start, "ask")] = event
        if judgement.stage == "result":
            scores = {name: verdict[name] for name in _SCORES if name in verdict}
            call["result"] = _written(Returned(findings=judgement.findings, **scores))
            _lacks(event, _RESULT)
            unfinished[self._key(start, "result")] = event

    def _end(self, end: e.End, text: str | None) -> None:
        self._judge(end, gloss := self._gloss(end))
        event = self._harvest.unfinished.pop(self._key(end.start, "result"), None)
        event = event or self._of_call("result", end, end.start, gloss.tool)
        event.update(kind="result", at=end.at, outcome=end.outcome)
        _set(event, "error", end.error and _written(end.error))
        if redaction := event.pop("redaction", None):
            _set(redaction, "absent", [each for each in redaction.pop("absent") if each != _RESULT])
            _set(event, "redaction", redaction)
        verdict, said = event.get("verdict"), ""
        is_withheld = verdict and STRICTNESS[verdict["action"]] > STRICTNESS["redact"]
        # A webhook's URL lets whoever has it complete the promise.
        if is_withheld or gloss.via == "webhook" or (text is None and end.result):
            _lacks(event, _RESULT)
        elif end.error:
            said = end.error.message
        elif gloss.via == "http":
            response = HttpResponse.model_validate_json(text or "{}")
            said = response.body.decode(errors="replace")
            event["details"] = {"status": response.status}
        else:
            text = text or "null"
            said = value_of(text) if text.startswith('"') else text
        _set(event["call"].setdefault("result", {}), "text", said)
        if kinds := kinds_in(said):  # A `redact` rule has cleaned it, after it was judged.
            event.setdefault("redaction", {})["changed"] = {_RESULT: [*kinds]}

    def _plain(self, entry: e.Entry, text: str | None) -> None:
        kind, action, *named, detailed = _PLAIN[entry.kind]
        details = entry.model_dump(mode="json", include=detailed, exclude_none=True)
        event = self._event(kind, entry)
        _set(event, "action", action)
        for ours, theirs in zip(("name", "by", "text"), named, strict=True):
            _set(event, ours, theirs and getattr(entry, theirs, None))
        if field := PAYLOADS.get(entry.kind):
            if text is not None:
                details[field] = value_of(text)
            elif getattr(entry, field):
                _lacks(event, f"/details/{field}")
        if isinstance(entry, e.Finish):
            event["outcome"] = entry.outcome
            _set(event, "error", entry.error and _written(entry.error))
        elif isinstance(entry, e.Invoke):
            details["invocation"] = details.pop("index")
        elif isinstance(entry, e.Denial) and entry.start is not None:
            event["call_id"] = f"{self._prefix}{entry.start}"
        _set(event, "details", details)

    def _gloss(self, entry: e.Judged | e.End) -> Gloss:
        """A frame without a margin still says what was decided, if not of which tool."""
        if gloss := self._margin.get(entry.index):
            return gloss
        judged = [Judgement(stage=entry.stage)] if isinstance(entry, e.Judged) else []
        return Gloss(entry=0, tool=Tool(name=""), judged=judged)

    def _of_call(self, kind: Kind, entry: e.Entry, start: int, tool: Tool) -> Body:
        event = self._event(kind, entry)
        event["call_id"] = f"{self._prefix}{start}"
        who = {"id": self.session}
        event["call"] = {"client": self._client, "session": who, "tool": _tool(tool)}
        return event

    def _event(self, kind: Kind, entry: e.Entry) -> Body:
        event = {
            "version": 1,
            "kind": kind,
            "at": entry.at,
            "source": "agent",
            "client": self._client,
            "session": self.session,
        }
        return self._harvest.add_body(event)

    def _key(self, start: int, stage: str) -> tuple[str, str, str]:
        return self.session, f"{self._prefix}{start}", stage


def _tool(tool: Tool) -> Body:
    written = {"name": tool.name}
    if tool.kind != "other":
        written["kind"] = tool.kind
    if tool.server:
        written["server"] = tool.server
    return written


def _written(part: Contract) -> Body:
    return part.model_dump(mode="json", exclude_defaults=True)


def _set(body: Body, name: str, value: Any) -> None:
    """An empty field is left out."""
    if value:
        body[name] = value


def _lacks(event: Body, pointer: str) -> None:
    event.setdefault("redaction", {}).setdefault("absent", []).append(pointer)
