"""A call to a guarded MCP server passes the client's hook and then the MCP path, and its result
passes both in turn. The first leaves a file, so that the second asks and records nothing anew.

A file, because the two are in different processes, and looking for one wakes nobody. If it cannot
be written or read, the call is judged and recorded as two.
"""

import asyncio
import contextlib
import hashlib
import os
import re
from functools import lru_cache
from typing import Literal

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Contract, Instant, now
from perdure_contracts.calls import Tool
from perdure_contracts.rules import Verdict
from perdure_guard.decisions import Decision
from perdure_guard.home import GuardHome
from perdure_guard.recent import Recent
from perdure_guard.sweeping import SweptFolder


class _Offer(Contract):
    version: Literal[1] = 1
    at: Instant
    decision: Decision | None = None
    result: Verdict | None = None


class Handover:
    def __init__(self, home: GuardHome) -> None:
        self._home = home
        self._folder = home.file("handover", "")
        self._taken: Recent[str, None] = Recent(limits.GUARD_RECENT_CALLS)
        self._swept = SweptFolder(self._folder)

    def offer(self, key: str, tool: Tool, decision: Decision) -> None:
        self._write(key + _spelling(tool.server, tool.name), _Offer(at=now(), decision=decision))

    def take(self, key: str, tool: Tool) -> Decision | None:
        """Once only, whoever else asks."""
        for server in (tool.server, ""):  # Cursor leaves it out.
            if (offer := self._take(key + _spelling(server, tool.name))) and offer.decision:
                self._taken[offer.decision.ticket.call_id] = None
                return offer.decision
        return None

    def offer_result(self, call_id: str, verdict: Verdict) -> None:
        """If a hook saw the call. It has yet to be started for the result, so this can wait."""
        if call_id in self._taken:
            offer = _Offer(at=now(), result=verdict)
            asyncio.get_running_loop().call_soon(self._write, call_id, offer)

    def take_result(self, call_id: str) -> Verdict | None:
        offer = self._take(call_id)
        return offer.result if offer else None

    def _take(self, name: str) -> _Offer | None:
        path = self._folder + name
        if not os.access(path, os.F_OK):
            return None
        try:
            with open(path, "rb", buffering=0) as file:
                offer = _Offer.model_validate_json(file.read())
            os.unlink(path)
        except (OSError, ValueError):
            return None
        # The user may be asked, by us or by the client, between the hook and the server.
        return offer if now() - offer.at <= limits.GUARD_PROMPT_SECONDS * SECOND else None

    def _write(self, name: str, offer: _Offer) -> None:
        with contextlib.suppress(OSError, ValueError):
            text = offer.model_dump_json().encode()
            self._home.write(self._swept.place_for(name), text, sync=False)


@lru_cache(limits.GUARD_RECENT_CALLS)
def _spelling(server: str, tool: str) -> str:
    """The same however a client respells the two names, or divides them."""
    letters = re.sub(r"[\W_]", "", server + tool)
    return hashlib.sha256(f"{bool(server)} {letters}".encode()).hexdigest()[:16]
