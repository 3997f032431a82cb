"""`/safely` in a prompt, also for a client whose hooks never see one, but name its transcript."""

import asyncio
import contextlib
import json
import os
import re
import stat
from collections.abc import Iterator

from perdure_contracts import limits
from perdure_guard.clients.dialect import Client, Prompt, Sighting
from perdure_guard.gate import Gate
from perdure_guard.recent import Recent

_SAFELY = re.compile(r"^[ \t]*/safely(?!\S)|\s/safely\s*\Z", re.MULTILINE)
"""First on a line, or last in the prompt, for clients that refuse a command they do not know."""

_read_to: Recent[tuple[str, str], int] = Recent(limits.GUARD_RECENT_CALLS)
"""By session and transcript. To forget one costs only time."""


async def heed(gate: Gate, client: Client, seen: Sighting) -> None:
    session = gate.session_of(client.name, seen.session)
    if _SAFELY.search(seen.prompt):
        await gate.restrict(session, by="/safely")
    elif seen.transcript:
        start = _read_to.get((session, seen.transcript), 0)
        prompts, end = await asyncio.to_thread(_read, client, seen.transcript, start)
        # A transcript is read anew by each new process, and must not undo a person's lift.
        lifted_at = gate.sessions.standing(session).lifted_at
        if any(_SAFELY.search(each.text) and each.at >= lifted_at for each in prompts):
            await gate.restrict(session, by="/safely")
        _read_to[session, seen.transcript] = end


def _read(client: Client, path: str, start: int) -> tuple[list[Prompt], int]:
    """The prompts that may have the word, and where to go on next time."""
    prompts, end = list[Prompt](), start
    with contextlib.suppress(OSError, ValueError):
        for line, end in _lines(path, start):  # noqa: B007
            if b"safely" in line:
                with contextlib.suppress(ValueError, RecursionError):
                    prompts += filter(None, [client.prompt_in(json.loads(line))])
    return prompts, end


def _lines(path: str, start: int) -> Iterator[tuple[bytes, int]]:
    """Each with the end of the last whole one."""
    if not stat.S_ISREG((info := os.stat(path)).st_mode):
        return
    with open(path, "rb") as file:
        end = file.seek(start if start <= info.st_size else 0)
        while line := file.readline(limits.TRANSCRIPT_BYTES):
            end = file.tell() if line.endswith(b"\n") else end
            yield line, end
