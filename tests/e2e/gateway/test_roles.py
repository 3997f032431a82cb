import httpx
import pytest

from perdure_cli.app_folder import read_app
from perdure_gateway.api import build_api
from tests.e2e.gateway.mirroring import MIRROR_APP, fresh_name
from tests.support.holds import hold_a_call
from tests.support.proposals import store_a_proposal
from tests.support.waiting import until

AGENT = "/v1/apps/{app}/agents/{type}/{name}"

ADMINS = {"admin"}
OPERATORS = ADMINS | {"operator"}
APPROVERS = ADMINS | {"approver"}
ACTORS = OPERATORS | {"approver"}
HOLDERS = OPERATORS | {"viewer", "approver"}
ANYONE = HOLDERS | {None}
MACHINES_ALONE = set()

# Written out by hand, so that it is a second opinion on the gateway's own table.
WHO_MAY = {
    ("GET", "/healthz"): ANYONE,
    ("GET", "/readyz"): ANYONE,
    ("GET", "/openapi.json"): ANYONE,
    ("GET", "/"): ANYONE,
    ("GET", "/console"): ANYONE,
    ("GET", "/console/{view}"): ANYONE,
    ("GET", "/console/static/{name}"): ANYONE,
    ("GET", "/v1/apps"): HOLDERS,
    ("GET", "/v1/apps/{app}"): HOLDERS,
    ("POST", "/v1/mcp"): HOLDERS,
    ("GET", "/v1/agents"): HOLDERS,
    ("GET", "/v1/cluster"): HOLDERS,
    ("GET", AGENT): HOLDERS,
    ("GET", AGENT + "/invocations"): HOLDERS,
    ("GET", AGENT + "/invocations/{invocation}"): OPERATORS,
    ("POST", AGENT + "/invoke/{method}"): OPERATORS,
    ("GET", AGENT + "/result"): OPERATORS,
    ("GET", AGENT + "/oplog"): OPERATORS,
    ("GET", AGENT + "/oplog/check"): OPERATORS,
    ("GET", AGENT + "/files"): OPERATORS,
    ("GET", AGENT + "/file"): OPERATORS,
    ("GET", AGENT + "/progress"): OPERATORS,
    ("GET", AGENT + "/inspect"): OPERATORS,
    ("GET", AGENT + "/export"): OPERATORS,
    ("GET", AGENT + "/webhook"): OPERATORS,
    ("POST", AGENT + "/schedule/{method}"): OPERATORS,
    ("POST", AGENT + "/cancel"): OPERATORS,
    ("POST", AGENT + "/complete"): OPERATORS,
    ("POST", AGENT + "/interrupt"): OPERATORS,
    ("POST", AGENT + "/resume"): OPERATORS,
    ("POST", AGENT + "/update"): OPERATORS,
    ("POST", AGENT + "/fork"): OPERATORS,
    ("POST", AGENT + "/revert"): OPERATORS,
    ("POST", AGENT + "/cards"): ADMINS,
    ("DELETE", AGENT + "/cards/{card}"): ADMINS,
    ("POST", "/webhooks/{signed}"): ANYONE,
    ("GET", "/v1/search"): OPERATORS,
    ("GET", "/v1/blobs/{sha256}/{size}"): OPERATORS,
    ("GET", "/v1/holds"): APPROVERS,
    ("GET", "/v1/holds/{hold}"): APPROVERS,
    ("POST", "/v1/holds/{hold}/approve"): APPROVERS,
    ("POST", "/v1/holds/{hold}/deny"): APPROVERS,
    ("GET", "/v1/record/checkpoint"): HOLDERS,
    ("GET", "/v1/record/consistency"): HOLDERS,
    ("GET", "/v1/record/keys"): HOLDERS,
    ("GET", "/v1/record/lines"): HOLDERS,
    ("GET", "/v1/record/table"): HOLDERS,
    ("POST", "/v1/record/verify"): HOLDERS,
    ("GET", "/v1/record/entries"): HOLDERS,
    ("GET", "/v1/record/entries/{index}"): HOLDERS,
    ("GET", "/v1/record/entries/{index}/proof"): HOLDERS,
    ("POST", "/v1/record/entries/{index}/corrections"): ADMINS,
    ("GET", "/v1/mission"): HOLDERS,
    ("POST", "/v1/mission/start"): OPERATORS,
    ("POST", "/v1/mission/resume"): OPERATORS,
    ("GET", "/v1/mission/runs"): HOLDERS,
    ("GET", "/v1/mission/runs/{run}"): HOLDERS,
    ("GET", "/v1/mission/runs/{run}/files/{name}"): OPERATORS,
    ("GET", "/v1/rules"): HOLDERS,
    ("GET", "/v1/rules/history"): HOLDERS,
    ("GET", "/v1/rules/starter"): HOLDERS,
    ("GET", "/v1/rules/diff"): HOLDERS,
    ("POST", "/v1/rules/diff"): ADMINS,
    ("PUT", "/v1/rules"): ADMINS,
    ("POST", "/v1/rules/rollback"): ADMINS,
    ("POST", "/v1/backtests"): ADMINS,
    ("GET", "/v1/backtests/{cursor}"): ADMINS,
    ("GET", "/v1/proposals"): HOLDERS,
    ("GET", "/v1/proposals/{proposal}"): HOLDERS,
    ("POST", "/v1/proposals/{proposal}/accept"): ADMINS,
    ("POST", "/v1/proposals/{proposal}/dismiss"): ADMINS,
    ("GET", "/v1/settings"): HOLDERS,
    ("PATCH", "/v1/settings"): ADMINS,
    ("GET", "/v1/containment"): HOLDERS,
    ("GET", "/v1/containment/history"): HOLDERS,
    ("POST", "/v1/containment"): ACTORS,
    ("POST", "/v1/containment/lift"): ADMINS,
    ("POST", "/v1/machines"): ADMINS,
    ("GET", "/v1/machines"): HOLDERS,
    ("GET", "/v1/machines/{name}"): HOLDERS,
    ("DELETE", "/v1/machines/{name}"): ADMINS,
    ("POST", "/v1/guard/enrolment"): MACHINES_ALONE,
    ("DELETE", "/v1/guard/enrolment"): MACHINES_ALONE,
    ("GET", "/v1/guard/policy"): MACHINES_ALONE,
    ("POST", "/v1/guard/lockdowns"): MACHINES_ALONE,
    ("POST", "/v1/guard/entries"): MACHINES_ALONE,
    ("PUT", "/v1/guard/report"): MACHINES_ALONE,
    ("POST", "/v1/guard/holds"): MACHINES_ALONE,
    ("DELETE", "/v1/guard/holds/{hold}"): MACHINES_ALONE,
    ("POST", "/v1/guard/injection-score"): MACHINES_ALONE,
    ("GET", "/v1/models"): HOLDERS,
    ("POST", "/v1/models/names"): OPERATORS,
    ("POST", "/v1/models/injection-score"): OPERATORS,
    ("POST", "/v1/apps"): ADMINS,
    ("POST", "/v1/tokens"): ADMINS,
    ("GET", "/v1/tokens"): ADMINS,
    ("DELETE", "/v1/tokens/{name}"): ADMINS,
    ("PUT", "/v1/people/{email}"): ADMINS,
    ("GET", "/v1/people"): ADMINS,
    ("DELETE", "/v1/people/{email}"): ADMINS,
    ("GET", "/v1/me"): HOLDERS,
    ("POST", "/v1/sign-in-links"): HOLDERS,
    ("POST", "/auth/sign-in"): ANYONE,
    ("POST", "/auth/sign-out"): ANYONE,
    ("GET", "/auth/ways"): ANYONE,
    ("POST", "/auth/oidc/begin"): ANYONE,
    ("POST", "/auth/oidc/finish"): ANYONE,
    ("PUT", "/v1/secrets/{name}"): ADMINS,
    ("GET", "/v1/secrets"): ADMINS,
    ("DELETE", "/v1/secrets/{name}"): ADMINS,
    ("DELETE", AGENT): OPERATORS,
}

REFUSED_FURTHER_IN = {
    "/v1/models/names": 503,  # This stack has no model.
    "/v1/backtests/{cursor}": 503,  # No replica has that name.
    # Nor has any run of the mission.
    "/v1/mission/start": 409,
    "/v1/mission/resume": 409,
    "/v1/mission/runs/{run}": 404,
    "/v1/mission/runs/{run}/files/{name}": 404,
}


def test_the_table_has_every_route_and_all_but_the_consoles_files_are_described(web):
    served = {(verb, route.path_format) for route in build_api().routes for verb in route.methods}
    assert served == set(WHO_MAY)
    paths = web.get("/openapi.json").json()["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path]}
    assert {path.split("/")[1] for _, path in served - described} == {"", "console"}


@pytest.fixture
def browser(stack):
    with httpx.Client(base_url=stack.url, timeout=None, trust_env=False) as client:
        yield client


def prepare(web):
    """A new agent, and for each route what makes it succeed there, if they are taken in order."""
    name = fresh_name()
    fields = {"app": "mirror", "type": "Mirror", "name": name, "method": "count", "card": "initial"}
    agent = AGENT.format(**fields)
    file = {"path": "/workspace/a", "hexadecimal": "00" * 40_000}
    web.post(f"{agent}/invoke/write", json=file, headers={"Idempotency-Key": "k"})
    entries = web.get(f"{agent}/oplog").json()["entries"]
    fields |= next(entry["args_blob"] for entry in entries if "args_blob" in entry)
    fields["invocation"] = next(entry["index"] for entry in entries if entry["kind"] == "invoke")
    fields["signed"] = web.get(f"{agent}/webhook?promise=w").json()["url"].rpartition("/")[2]
    until(lambda: web.get(agent).is_success)
    web.post("/v1/machines", json={"name": name})
    machine = {"scope": "machine", "name": name}
    return fields | {"index": 0, "run": "20000101-000000-0000", "email": f"{name}@example.com"}, {
        ("GET", "/v1/record/consistency"): {"params": {"size": 1}},
        ("GET", "/v1/record/table"): {"params": {"kind": "key"}},
        ("POST", "/v1/record/entries/{index}/corrections"): {"json": {"text": "It was a test."}},
        ("GET", AGENT + "/result"): {"params": {"key": "k"}},
        ("GET", AGENT + "/progress"): {"params": {"key": "k"}},
        ("GET", AGENT + "/file"): {"params": {"path": "/workspace/a"}},
        ("GET", AGENT + "/webhook"): {"params": {"promise": "p"}},
        ("POST", AGENT + "/schedule/{method}"): {
            "params": {"at": "2999-01-01T00:00Z"},
            "headers": {"Idempotency-Key": "later"},
        },
        ("POST", AGENT + "/cancel"): {"params": {"key": "later"}},
        ("POST", AGENT + "/complete"): {"params": {"promise": "p"}, "json": 1},
        ("POST", AGENT + "/fork"): {"params": {"into": fresh_name()}},
        ("POST", AGENT + "/cards"): {"json": {}},
        ("POST", "/v1/mcp"): {"json": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}},
        ("POST", "/v1/mission/start"): {"params": {"after": "another"}},
        ("POST", "/v1/mission/resume"): {"params": {"run": "another"}},
        # The stack is shared, so these leave its rules and settings as they are.
        ("POST", "/v1/rules/diff"): {"content": "rules: []"},
        ("POST", "/v1/backtests"): {
            "content": "rules: []",
            "params": {"until": "2001-01-01T00:00Z"},
        },
        ("PUT", "/v1/rules"): {"content": "rules: []"},
        ("POST", "/v1/rules/rollback"): {"params": {"to": 0}},
        ("PATCH", "/v1/settings"): {"json": {}},
        ("POST", "/v1/containment"): {"json": machine | {"measure": "quarantine"}},
        ("POST", "/v1/containment/lift"): {"json": machine},
        ("POST", "/v1/models/names"): {"json": {"text": "Ada"}},
        ("POST", "/v1/models/injection-score"): {"json": {"text": "Ada", "seconds": 1}},
        ("POST", "/v1/machines"): {"json": {"name": name}},
        ("POST", "/v1/apps"): {"content": read_app(MIRROR_APP)},
        ("POST", "/v1/tokens"): {"json": {"name": name, "role": "viewer"}},
        ("PUT", "/v1/people/{email}"): {"json": {"role": "viewer"}},
        ("POST", "/auth/sign-in"): {"json": {"token": web.headers["Authorization"].split()[1]}},
        ("PUT", "/v1/secrets/{name}"): {"json": {"value": "a secret", "hosts": []}},
    }


@pytest.mark.parametrize("role", sorted(ANYONE, key=str))
def test_every_route_admits_just_the_roles_that_it_should(stack, web, browser, role):
    """By token. By cookie too, wherever asking twice changes nothing."""
    fields, extras = prepare(web)
    holder = {"name": fresh_name(), "role": role}
    token = role and web.post("/v1/tokens", json=holder).json()["token"]
    browser.post("/auth/sign-in", json={"token": token or ""})
    wrong = []
    for route, allowed in WHO_MAY.items():
        if "{hold}" in route[1]:
            fields["hold"] = hold_a_call(stack)
        if "{proposal}" in route[1]:
            # One that is accepted already leaves the shared stack's rules as they are.
            state = "accepted" if route[1].endswith("accept") else "pending"
            fields["proposal"] = store_a_proposal(stack, state)
        if "{cursor}" in route[1]:
            fields["cursor"] = f"{'0' * 12}-{'0' * 32}-1"
        path = route[1].replace("static/{name}", "static/app.js").format(**fields, view="holds")
        request = web.build_request(route[0], path, **extras.get(route, {}))
        del request.headers["Authorization"]
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        responses = [web.send(request, follow_redirects=True)]
        if role and (route[0] == "GET" or role not in allowed):
            options = extras.get(route, {})
            responses.append(browser.request(route[0], path, follow_redirects=True, **options))
        expected = (200, 201, 202, 204) if role in allowed else (403,) if role else (401,)
        if route[1] in REFUSED_FURTHER_IN and role in allowed:
            expected = (REFUSED_FURTHER_IN[route[1]],)
        if route[1].startswith("/auth/oidc/"):
            expected = (404,)  # This stack has no provider.
        wrong += [
            (route, r.status_code, r.text) for r in responses if r.status_code not in expected
        ]
    assert wrong == []


def test_the_log_names_the_token_that_invoked(web, agent):
    name = fresh_name()
    token = web.post("/v1/tokens", json={"name": name, "role": "operator"}).json()["token"]
    web.post(f"{agent}/invoke/count", headers={"Authorization": f"Bearer {token}"})
    entries = web.get(f"{agent}/oplog").json()["entries"]
    assert [entry["caller"] for entry in entries if entry["kind"] == "invoke"] == [name]
