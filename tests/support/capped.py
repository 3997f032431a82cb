"""Every reader of users' input, each run in a process of its own under caps on memory and CPU.

As a program it imports them once. Then, for each line `[READER, FILE]`, it forks, and prints what
the reader said. A cap on CPU, unlike a clock, means the same on a busy machine.
"""

import asyncio
import contextlib
import io
import json
import os
import resource
import sys
from pathlib import Path

import psutil
import typer
from starlette.requests import Request

from perdure_cli import app_folder, arguments, verification
from perdure_cli.chaos import workloads
from perdure_contracts import limits, saved
from perdure_contracts.mcp import Fault
from perdure_contracts.problems import Refusal
from perdure_gate.jail_policy import read_jail_policy
from perdure_gate.rules import read_rules
from perdure_gate.rules.lines import read_call
from perdure_gateway import bodies
from perdure_guard import rules_file
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.hook import HINTS
from perdure_guard.hooks import answering, reading
from perdure_guard.install.documents import Document, content_of
from perdure_guard.mcp import messages
from perdure_guard.survey.configs import findings_in

MEMORY_BYTES = 512 * limits.MIB
"""Beyond what the imports took."""
CPU_SECONDS = 20

_TESTS = Path(__file__).parents[1]


def _export(path):
    key = (_TESTS / "unit/ledger/format-1/first-key.txt").read_text()
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.suppress(typer.Exit):
        verification.verify_file(path, key, None, as_json=False)
    return said.getvalue()


def _call(path):
    lines = saved.lines_of(saved.open_text(path.open("rb")), limits.HOOK_PAYLOAD_BYTES)
    return read_call(next(lines), "/home/ann")


async def _hook(path):
    (home := GuardHome(path.parent)).create()
    payload = path.open("rb").read(limits.HOOK_PAYLOAD_BYTES + 1)
    request = reading.Request("claude-code", "PreToolUse", "/", dict.fromkeys(HINTS, ""), payload)
    return (await answering.answer(Gate(home), request)).encode().decode()


async def _body(path):
    async def receive():
        chunk = file.read(limits.MIB)
        return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

    with path.open("rb") as file:
        return await bodies.read_arguments(Request({"type": "http", "headers": []}, receive))


READERS = {
    "manifest": lambda path: app_folder.load_manifest_in(path.parent),
    "rules": lambda path: read_rules(arguments.read_yaml(path), path.name),
    "guard's rules": lambda path: rules_file.revise(GuardHome(path.parent), str(path)),
    "jail policy": lambda path: read_jail_policy(arguments.read_yaml(path), path.name),
    "settings": lambda path: Document(path, content_of(path)),
    "scan": lambda path: [each.kind for each in findings_in("hermes", path)],
    "arguments": lambda path: bodies.json_text(arguments.read_json(f"@{path}")),
    "script": lambda path: workloads.own_workload(_TESTS / "apps/town", path),
    "export": _export,
    "call": _call,
    "hook": lambda path: asyncio.run(_hook(path)),
    "mcp": lambda path: messages.from_client(path.read_bytes()),
    "body": lambda path: asyncio.run(_body(path)),
}


def _said(reader, path):
    memory = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    try:
        return str(READERS[reader](Path(path)))
    except (Refusal, Fault) as refusal:
        return str(refusal)


if __name__ == "__main__":
    for order in sys.stdin:
        if not (child := os.fork()):
            print(json.dumps(_said(*json.loads(order))[:1000]), flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            print(json.dumps(f"It died: {os.waitstatus_to_exitcode(status)}"), flush=True)
