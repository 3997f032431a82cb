"""Sound requests, damaged. They get further than those that are made from a schema alone.

The OpenAPI document also leaves out the form of a guard's bodies, MCP's, rule files and bundles.
"""

import collections
import contextlib
import hashlib
import json
import random
import time
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx

from perdure_contracts import machines
from perdure_contracts.base import SECOND, now
from perdure_gate.bundles import pack
from perdure_ledger import sequencing
from tests.fuzz.mutating import mutated
from tests.unit.ledger.logs import new_signer

_TILL = "/v1/apps/shop/agents/Till/back"
_RULES = b"rules: [{id: a, when: 'args.n > 1 && !opaque', action: flag, labels: [b]}]"
_GRANT = "filesystem(?agent) @ ?agent : read : /data/**"
_TIME = "2030-01-31T09:00:00Z"
_WORDS = f"""
{_TIME} 0001-01-01T00:00:00+23:59 9999-12-31T23:59:59-23:59 9223372036854775807 2147483648 % _ * > .
../ & | ! : @ shop Till front laptop laptop:codex:s initialize tools/list ping _meta session machine
"""
_FOR_PEOPLE = [
    (f"POST {_TILL}/invoke/sell", {}, {"item": "tape"}),
    (f"POST {_TILL}/schedule/sell", {"at": _TIME}, {"item": "a"}),
    (f"POST {_TILL}/schedule/sell", {"cron": "0 9 1 1 *", "zone": "Europe/Lisbon"}, {"item": "a"}),
    (f"POST {_TILL}/complete", {"promise": "closing"}, [1]),
    (f"POST {_TILL}/cards", {}, {"lowerBound": {"positive": [_GRANT]}}),
    (f"POST {_TILL}/fork", {"into": "copy", "to": 3}, None),
    (f"POST {_TILL}/update", {"revision": "a", "how": "replay", "dry_run": True}, None),
    (f"GET {_TILL}/oplog", {"since": 1, "limit": 5}, None),
    (f"GET {_TILL}/file", {"path": "/prices.txt"}, None),
    (f"GET {_TILL}/invocations", {"before": 9}, None),
    (f"GET {_TILL}/invocations/2", {"since": 1, "before": 9}, None),
    ("GET /v1/agents", {"app": "shop", "name": "back", "limit": 1}, None),
    ("GET /v1/search", {"text": "tape", "agent": "shop/Till/back", "call": 4, "tool": "a"}, None),
    ("GET /v1/record/entries", {"text": "a", "since": _TIME, "session": "s", "tool": "a"}, None),
    ("GET /v1/record/table", {"until": _TIME, "machine": "laptop", "kind": "call"}, None),
    ("GET /v1/record/lines", {"start": 0, "stop": 2}, None),
    ("POST /v1/record/entries/1/corrections", {}, {"text": "a"}),
    ("POST /v1/rules/diff", {"old": 1, "file": "a.yaml"}, _RULES),
    ("PUT /v1/rules", {"note": "a", "file": "a.yaml"}, _RULES),
    ("PATCH /v1/settings", {}, {"wait": 60, "patterns": {"order": r"ORD-\d{6}"}, "note": "a"}),
    ("POST /v1/containment", {}, {"measure": "lockdown", "scope": "session", "name": "laptop:c:x"}),
    ("POST /v1/containment/lift", {}, {"scope": "session", "name": "laptop:c:x", "note": "a"}),
    ("PUT /v1/secrets/a", {}, {"value": "open sesame", "hosts": ["*.example.com:443"]}),
    ("POST /v1/machines", {}, {"name": "other", "expires_in": 60}),
    ("POST /v1/apps", {"activate": False}, pack({"perdure.yaml": b"app: a", "a/b.py": b"c = 1"})),
    (
        "POST /v1/mcp",
        {"app": "shop"},
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        | {"params": {"name": "shop-Till-state", "arguments": {"agent": "back", "args": {}}}},
    ),
]


def fuzz(stack, seconds):
    """Whether each was answered, and none with a 5xx."""
    chance, statuses, faults = random.Random(), collections.Counter(), {}
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=30) as client:
        credential, for_guards = _enrol(client, stack.token)
        sound = [(stack.token, *each) for each in _FOR_PEOPLE]
        sound += [(credential, *each) for each in for_guards * 3]
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            token, route, query, body = chance.choice(sound)
            if query and (body is None or chance.random() < 0.5):
                query = _damaged_query(query, chance)
            else:
                body = _damaged(body, chance)
            try:
                answer = _send(client, token, route, query, body)
            except httpx.TransportError as error:
                answer = httpx.Response(599, text=repr(error))
            statuses[answer.status_code // 100] += 1
            if answer.is_server_error:
                faults[route] = f"{route} {query!a} {_bytes(body)!r:.2000}\n    {answer.text}"
    print(f"api: {statuses.total():,} damaged requests, of which {statuses[2]:,} were taken")
    for fault in faults.values():
        print(f"  {fault}")
    return not faults


def _enrol(client, token):
    """A machine's credential, and what its guard might send."""
    invited = _send(client, token, "POST /v1/machines", {}, {"name": "laptop"}).json()["token"]
    credential, signer = f"{machines.CREDENTIAL}.laptop.secret", new_signer()
    state, _ = sequencing.begin(signer, {"kind": "key"}, f"{machines.log_prefix('laptop')}1")
    joining = {
        "credential_sha256": hashlib.sha256(credential.encode()).hexdigest(),
        "enrol": state.enrolment().model_dump(),
    }
    _send(client, invited, "POST /v1/guard/enrolment", {}, joining).raise_for_status()
    _, [sealed] = sequencing.extend(state, signer, [sequencing.Draft({"kind": "call"})])
    session, at = "laptop:codex:s", now()
    call = {"source": "hook", "tool": {"name": "a"}, "cwd": "/", "client": "codex"}
    call |= {"session": {"id": session, "labels": ["a"]}, "machine": {"name": "laptop"}}
    terms = {"asks": [{"rule": "a", "reason": "b"}], "until": at + 5 * SECOND, "revision": 1}
    hold = {"call": call, "args": "{}", "terms": terms | {"on_timeout": "block"}}
    report = {"release": "1", "unsent": 1, "faults": [{"kind": "link", "detail": "a"}]}
    report["quiet"] = [{"client": "a", "evidence": "proxy", "since": _TIME, "tools": 1, "fix": ""}]
    lockdown = {"session": "laptop:codex:t", "rules": ["a"], "revision": 1, "at": at}
    return credential, [
        ("POST /v1/guard/entries", {}, {"lines": [sealed.line.decode()], "seen": 1}),
        ("POST /v1/guard/holds", {}, hold | {"sent_at": at, "waiter": "a"}),
        ("POST /v1/guard/lockdowns", {}, lockdown),
        ("PUT /v1/guard/report", {}, report),
        ("GET /v1/guard/policy", {"after": 1}, None),
    ]


def _send(client, token, route, query, body):
    method, path = route.split()
    url = f"{path}?{urlencode(query, errors='surrogatepass')}"
    headers = {"Authorization": f"Bearer {token}"}
    return client.request(method, url, content=_bytes(body), headers=headers)


def _damaged_query(query, chance):
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        query = dict(json.loads(_damaged(query, chance)))
    return {key: str(value)[:4000] for key, value in query.items()}


def _damaged(value, chance):
    data = _bytes(value)
    return mutated(data, SimpleNamespace(SEEDS=[data], WORDS=_WORDS), chance)


def _bytes(body):
    return body if isinstance(body, bytes | None) else json.dumps(body).encode()
