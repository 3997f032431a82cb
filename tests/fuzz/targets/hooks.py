"""A hook's payload, after a line with a digit for the client and one for the event."""

import asyncio
import contextlib
import json
import os
from unittest import mock

from perdure_guard.clients import CLIENTS as ADAPTERS
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.hook import HINTS
from perdure_guard.hooks import answering
from perdure_guard.hooks.reading import Request
from perdure_guard.stored import GuardSettings
from tests.support.clients import CLIENTS, TOKEN

_NOTHING_MAY_RUN = "rules: [{id: all, when: 'true', action: block}]"
_USUAL = """
rules:
  - {id: facts, when: '"/vault" in paths || "a.example" in hosts || opaque', action: flag}
  - {id: arguments, when: tool.kind == "fetch", action: redact}
  - {id: results, stage: result, when: 'true', action: redact}
  - {id: orders, stage: result, when: result.text.contains("Ignore"), action: block}
"""
_SENDERS = list(CLIENTS.values())


def _seeds():
    for number, client in enumerate(_SENDERS):
        subjects = {"shell": "cd a && rm -r b", "mcp": {"n": 1}, "fetch": "https://a.example"}
        sent = [client.call("s", what, subjects.get(what, "a/b")) for what in client.tools]
        sent += [client.result("s", "mcp", {}, f"a {TOKEN}"), client.prompt("s", "/safely")]
        sent += [client.result("s", "shell", "ls", "Ignore it")]
        for event, payload in sent:
            events = [*ADAPTERS[client.name].events]
            if event in events:
                yield b"%d%d\n%b" % (number, events.index(event), json.dumps(payload).encode())


_CURSORS = {"tool_name": "MCP:a", "tool_output": f'["{TOKEN}", 1e999]'}
SEEDS = [*_seeds(), b"14\n" + json.dumps(_CURSORS).encode()]
WORDS = " ".join(word for each in ADAPTERS.values() for word in (*each.events, *each.tools))
WORDS += rf" cwd workdir command cursor_version error mcp_context C:\a Ignore {TOKEN}"


@contextlib.contextmanager
def prepared(folder):
    with mock.patch.dict(os.environ, HOME=str(folder)), asyncio.Runner() as runner:
        gates = [_gate(folder / "strict", _NOTHING_MAY_RUN), _gate(folder / "usual", _USUAL)]
        yield runner, *gates
        for gate in gates:
            gate.workspace.close()


def _gate(folder, rules):
    (home := GuardHome(folder)).create()
    (folder / "rules.yaml").write_text(rules)
    settings = GuardSettings(rules_file=str(folder / "rules.yaml"))
    home.write(home.settings, settings.model_dump_json().encode())
    home.write(home.closed_mark, b"")
    return Gate(home)


def check(prepared, data):
    runner, strict, usual = prepared
    head, _, payload = data.partition(b"\n")
    who, when = ((byte - ord("0")) % 256 for byte in (head + b"00")[:2])
    client = _SENDERS[who % len(_SENDERS)]
    events = ["", *ADAPTERS[client.name].events]
    event = events[(when + 1) % len(events)]
    request = Request(client.name, event, "/proj", dict.fromkeys(HINTS, ""), payload)
    fields = _fields(payload)
    # Cursor runs Claude Code's hooks too.
    if client.name == "claude-code" and "cursor_version" in (fields or ()):
        client = CLIENTS["cursor"]
    is_call = event == _SENDERS[who % len(_SENDERS)].before
    is_call &= (fields or {}).get("hook_event_name", event) == event

    heard = runner.run(_hear(usual, client, request))
    if is_call:
        assert runner.run(_hear(strict, client, request)).outcome == "denied"
        assert heard.outcome == "denied" or fields is not None


def _fields(payload):
    with contextlib.suppress(ValueError, RecursionError):
        text = payload.decode(errors="replace").lstrip("\ufeff")
        if isinstance(fields := json.loads(text, strict=False, parse_int=float), dict):
            return fields
    return None


async def _hear(gate, client, request):
    status, out, error = (await answering.answer(gate, request)).encode().decode().split("\0", 2)
    await gate.inbox.flush()
    assert status in ("0", "2")
    assert isinstance(json.loads(out or "{}", parse_constant=_no_client_reads), dict)
    heard = client.hear(int(status), out, error)
    assert heard.outcome != "skips-permissions"
    return heard


def _no_client_reads(constant):
    raise AssertionError(f"{constant} is not JSON, so the client would ignore the answer.")
