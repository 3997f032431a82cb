"""The daemon's watch for quiet enforcement: it feeds the tally, and raises and clears the alert."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.http import rfc3339
from perdure_contracts.machines import Quiet
from perdure_contracts.problems import Refusal
from perdure_contracts.record import Event
from perdure_gate.events import Body
from perdure_guard import stored
from perdure_guard.clients import CLIENTS
from perdure_guard.enrolled.folder import Folder
from perdure_guard.home import GuardHome
from perdure_guard.install.plan import Installed
from perdure_guard.proxies.sightings import Sighting
from perdure_guard.survey.quiet import Heard, Mark, Marks, Seen, Tally
from perdure_guard.survey.transcripts import FORMATS, Ran, Transcripts

if TYPE_CHECKING:
    from perdure_guard.gate import Gate

log = logging.getLogger(__name__)

_MARKS = "quiet.json"
_CODEX_SHELLS = ("exec_command", "shell", "shell_command")
"""Its hook calls them all `Bash`."""
_NEVER_HOOKED = ("update_plan", "write_stdin", "web_search", "report_intent")
_FIXES = {
    "": "Run `perdure guard install` for the agent that uses the proxy. If it has no hooks, "
    "give its proxy a --client of its own.",
    "codex": "Run `perdure guard install codex`, start Codex anew, and approve the hooks under "
    "/hooks.",
}
_FIX = "Run `perdure guard install {}`, and start it anew, with nothing that turns its hooks off."


def quiet_clients(home: GuardHome) -> list[Quiet]:
    return [_view(client, mark) for client, mark in sorted(_marks(home).clients.items())]


def explain(quiet: Quiet) -> str:
    where = "its transcript" if quiet.evidence == "transcript" else "proxied traffic"
    who, tools = (
        quiet.client or "An agent",
        "a tool" if quiet.tools == 1 else f"{quiet.tools} tools",
    )
    return f"{who} ran {tools} that no hook reported, as {where} shows."


class Lookout:
    def __init__(self, gate: "Gate") -> None:
        self._gate = gate
        self._tally = Tally(_marks(gate.home))
        self._told = self._tally.marks.model_copy(deep=True)
        self._transcripts: dict[str, Transcripts] = {}
        self._loop = asyncio.get_running_loop()
        self._looked_at = now()
        gate.inbox.observers.append(self._on_sealed)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        looking = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            looking.cancel()
            await asyncio.wait([looking])

    def watch(self, sighting: Sighting) -> None:
        """For the proxies. A client that the guard has no hook for cannot be quiet."""
        client = sighting.client
        for use in sighting.answered if client in ("", *CLIENTS) else ():
            if _is_hooked(client, use.name):
                self._tally.see(Seen(client, "", use.asked_at, sighting.at, "proxy"), now())

    async def look(self) -> None:
        gate = self._gate
        for client, ran in await asyncio.to_thread(self._news):
            if _is_hooked(client, ran.tool):
                session = ran.session and gate.session_of(client, ran.session)
                seen = Seen(client, session, ran.asked_at, ran.ended_at, "transcript")
                self._tally.see(seen, now())
        # Reports are heard as they are sealed. While that fails, silence means nothing.
        await asyncio.to_thread(gate.inbox.seal)
        self._tally.review(now())
        if (marks := self._tally.marks) != self._told:
            for client in marks.clients.keys() ^ self._told.clients.keys():
                await gate.note(_alert(client, marks.clients.get(client)))
            self._told = marks.model_copy(deep=True)
            gate.home.write(gate.home.file(_MARKS), marks.model_dump_json().encode())

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(limits.QUIET_LOOK_SECONDS)
            try:
                await self.look()
            except Exception as error:  # noqa: BLE001 - the next look may go better
                log.error("The look for quiet enforcement met a %s.", type(error).__name__)

    def _news(self) -> list[tuple[str, Ran]]:
        """Standing alone, it reads the transcripts of no client that its user has not wired."""
        home, began = self._gate.home, now()
        wired = (stored.read(Installed, home.installed) or Installed()).clients
        watched = FORMATS.keys() if Folder(home).is_enrolled else FORMATS.keys() & wired
        self._transcripts = {
            client: self._transcripts.get(client) or Transcripts(home, client, self._looked_at)
            for client in watched
        }
        self._looked_at = began
        return [(client, ran) for client, each in self._transcripts.items() for ran in each.news()]

    def _on_sealed(self, bodies: Sequence[Body]) -> None:
        for body in bodies:
            if body["kind"] == "call" and body.get("source") == "hook":
                heard = Heard(body.get("client", ""), body.get("session", ""), body["at"])
                self._loop.call_soon_threadsafe(self._tally.hear, heard)


def _is_hooked(client: str, tool: str) -> bool:
    """Whether the client is known to run its hook for such a tool."""
    if not client:
        return tool not in _NEVER_HOOKED
    return tool in (*CLIENTS[client].tools, *_CODEX_SHELLS) or tool.startswith("mcp_")


def _marks(home: GuardHome) -> Marks:
    with contextlib.suppress(Refusal):  # What is damaged is found again.
        return stored.read(Marks, home.file(_MARKS)) or Marks()
    return Marks()


def _view(client: str, mark: Mark) -> Quiet:
    fix, since = _FIXES.get(client) or _FIX.format(client), rfc3339(mark.since)
    return Quiet(client=client, evidence=mark.evidence, since=since, tools=mark.tools, fix=fix)


def _alert(client: str, mark: Mark | None) -> Event:
    event = Event(kind="alert", at=now(), source="guard", client=client)
    if mark is None:
        event.action, event.severity = "enforcement-heard", "info"
        event.text = f"Inline enforcement is no longer quiet for {client or 'proxied traffic'}."
        return event
    quiet = _view(client, mark)
    event.action, event.severity = "enforcement-quiet", "critical"
    event.text = f"Inline enforcement quiet: {explain(quiet)} {quiet.fix}"
    event.details = {"evidence": mark.evidence, "session": mark.session}
    log.warning("%s", event.text)
    return event
