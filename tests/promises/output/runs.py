"""A run of every command that takes `--json`, for each kind of output that it has.

The commands' own code always runs. What stands in for the work behind it is made from that work's
schema or type, so no field is named here.
"""

import contextlib
import importlib
import json
import os
import secrets
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from perdure_cli import guard, servers
from perdure_cli.backup import places, sites
from perdure_cli.chaos import launching
from perdure_cli.commands import redact
from perdure_cli.kubernetes import secret
from perdure_cli.mission import running, web
from perdure_cli.stack import checkup
from perdure_cli.stack.home import Home
from perdure_cli.vm_image import building
from perdure_gate.rules import Rulebook
from perdure_guard.__main__ import VERBS
from perdure_guard.home import GuardHome
from perdure_guard.survey import lookout, scanning
from perdure_ledger.signing import signer_of
from tests.promises import facts
from tests.promises.output import gateway
from tests.promises.output.examples import TEXT as AGENT
from tests.promises.output.examples import in_place_of
from tests.promises.output.fields import of_command as run
from tests.support.guards import Laptop

_SHOP = facts.ROOT / "tests/promises/shop"
_RECORD = facts.ROOT / "tests/unit/ledger/format-1"
_RULES = "rules: [{id: a, when: 'false', action: block, examples: {match: [ls]}}]"
_LATER = "2999-01-01T00:00:00Z"


def output(stack):
    """All the lines. It enrols a machine in `stack`, and changes nothing else there."""
    with machine() as laptop:
        invitation = stack.cli("machines", "invite", f"laptop-{secrets.token_hex(4)}").stdout
        return {
            *_of_the_gateway(laptop),
            *_of_files(laptop),
            *_of_long_work(),
            *_of_a_local_stack(stack),
            *_of_a_lone_guard(laptop),
            *_of_an_enrolled_guard(stack.url, invitation),
        }


@contextlib.contextmanager
def machine():
    """Puts this process in a throw-away HOME."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Laptop(folder, _RULES) as laptop,
        mock.patch.dict(os.environ, laptop.env, clear=True),
        contextlib.chdir(laptop.project),
        mock.patch.object(guard, "subprocess", SimpleNamespace(run=_run_verb_here)),
    ):
        yield laptop


def _run_verb_here(command, **options):
    """A process for each of the guard's verbs would take longer than all the rest."""
    verb = getattr(importlib.import_module(f"perdure_guard.{VERBS[command[-1]]}"), command[-1])
    result = verb(GuardHome(), **json.loads(options["input"]))
    return SimpleNamespace(returncode=0, stdout=json.dumps({"result": result}))


def _of_the_gateway(laptop):
    (home := Home(laptop.folder / "workspace")).create()
    key = signer_of(home.secrets().record_key).public_key
    with gateway.serving(kind="log", key=key) as url:
        address = {"PERDURE_URL": url, "PERDURE_TOKEN": "token", "PERDURE_HOME": str(home.path)}
        with mock.patch.dict(os.environ, address):
            yield from _of_agents()
            yield from _of_governing(laptop.rules)
            yield from _of_the_record()


def _of_agents():
    yield from run("deploy", _SHOP)
    yield from run("deploy", _SHOP, "--check", case="--check")
    yield from run("invoke", AGENT, "sell", "--no-wait", case="--no-wait")
    yield from run("invoke", AGENT, "sell", "--at", _LATER, case="--at")
    yield from run("schedule add", AGENT, "sell", "--at", _LATER)
    yield from run("oplog", AGENT, "--check", case="--check")
    yield from run("card grant", AGENT, "a grant")
    for command in ("agent list", "search"):
        yield from run(command)
    for command in ("agent show", "agent ls", "agent revert", "agent update"):
        yield from run(command, AGENT)
    for command in ("oplog", "logs", "schedule list", "card show"):
        yield from run(command, AGENT)
    for command in ("agent cat", "agent fork", "promise url"):
        yield from run(command, AGENT, "name")


def _of_governing(rules):
    yield from run("console")
    yield from run("token create", "name", "--role", "viewer")
    yield from run("secret set", "name", stdin="value")
    yield from run("settings set", "--wait", "1m")
    yield from run("settings show")
    yield from run("rules rollback", 1)
    for group in ("token", "secret", "contain", "holds", "proposals", "machines"):
        yield from run(f"{group} list")
    for command in ("rules show", "rules history", "contain history"):
        yield from run(command)
    for verb in ("apply", "diff", "backtest"):
        yield from run(f"rules {verb}", rules)
    yield from run("rules diff", "--from", 1, case="--from")
    for verb in ("quarantine", "lockdown", "restrict", "lift"):
        yield from run(f"contain {verb}", AGENT)
    for verb in ("show", "approve", "deny"):
        yield from run(f"holds {verb}", "id")
    for verb in ("show", "accept", "dismiss"):
        yield from run(f"proposals {verb}", "id")
    for verb in ("invite", "show"):
        yield from run(f"machines {verb}", "name")


def _of_the_record():
    for verb in ("search", "checkpoint", "keys", "keys new", "keys rotate"):
        yield from run(f"record {verb}")
    for verb in ("show", "prove"):
        yield from run(f"record {verb}", 1)
    yield from run("record correct", 1, "text")


def _of_files(laptop):
    yield from run("init", "notes")
    yield from run("rules test", laptop.rules)
    yield from run("rules check", laptop.rules, stdin="[", case="a bad line")
    with in_place_of(Rulebook, "judge"):
        yield from run("rules check", laptop.rules, stdin='{"tool": {"name": "saw"}}')
    with mock.patch.object(redact, "_chunks", return_value=[b"Write to ada@example.com."]):
        yield from run("redact")
    trusted = ("--key", _RECORD / "first-key.txt")
    for what, name in (("an export", "record.jsonl"), ("a proof", "proof.json")):
        yield from run("record verify", _RECORD / name, *trusted, case=what)
        forged = (_RECORD / name).read_bytes().replace(b'"ls"', b'"rm"')
        Path(name).write_bytes(forged)
        yield from run("record verify", name, *trusted, case=f"{what} with a fault")


def _of_long_work():
    with in_place_of(checkup, "examine"):
        yield from run("doctor")
    with in_place_of(launching, "launch"):
        yield from run("chaos")
    with in_place_of(running, "run_mission"):
        yield from run("demo", "--evidence", "evidence")
    with mock.patch.object(servers, "require"), mock.patch.object(web, "Web") as page:
        page.return_value.url = "url"
        yield from run("demo", "--evidence", "evidence", "--web", case="--web")
    with in_place_of(building, "build"):
        yield from run("sandbox build")
    with in_place_of(secret, "complete"):
        yield from run("kubernetes secrets")
    with in_place_of(sites, "back_up"):
        yield from run("backup", "backup")
    with in_place_of(sites, "restore_home"), mock.patch.object(places, "reading") as reading:
        reading.return_value.__enter__.return_value.size = 1
        yield from run("restore", "backup")


def _of_a_local_stack(stack):
    with mock.patch.dict(os.environ, PERDURE_HOME=str(stack.home)):
        yield from run("status")
        yield from run("up", "--detach")
        yield from run("token")


def _of_a_lone_guard(laptop):
    (laptop.folder / ".config/google-chrome").mkdir(parents=True)
    yield from run("guard status", case="stopped")
    yield from run("guard install", "codex", "--dry-run", case="--dry-run")
    yield from run("guard install", "codex")
    guard.run("restrict", session=f"{guard.run('status')['machine']}:codex:session")
    yield from run("guard start", "--rules", laptop.rules)
    yield from run("guard status", case="alone")
    yield from run("guard log")
    yield from run("guard log", "--export", "export.jsonl", case="--export")
    yield from run("guard pair")
    yield from run("proxy add", "mcp", "http://127.0.0.1:1/mcp")
    yield from run("proxy list")
    with in_place_of(scanning, "survey"), in_place_of(lookout, "quiet_clients"):
        yield from run("guard scan")
    yield from run("guard uninstall")


def _of_an_enrolled_guard(url, invitation):
    yield from run("guard enrol", url, invitation)
    yield from run("guard status", case="enrolled")
    guard.run("stop")  # Or each of the next two would start it again.
    yield from run("guard rotate-key")
    yield from run("guard leave")
