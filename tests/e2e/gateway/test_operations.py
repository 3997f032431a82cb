import hashlib
import json

import httpx
import pytest

from perdure_contracts import limits
from tests.e2e.gateway.mirroring import fresh_name

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def logged(web, desk, kind):
    return [entry for entry in web.get(f"{desk}/oplog").json()["entries"] if entry["kind"] == kind]


def webhook(web, desk, promise="go"):
    return web.get(f"{desk}/webhook", params={"promise": promise}).json()["url"]


def without_token(method, url, **options):
    return httpx.request(method, url, timeout=None, trust_env=False, **options)


def test_a_webhook_completes_its_promise_by_post_alone_and_once(web, desk):
    url = webhook(web, desk, "a/b c")
    assert [without_token(method, url).status_code for method in ("GET", "HEAD")] == [405, 405]
    assert logged(web, desk, "complete") == []
    forms = ({"ok": "yes"}, {"ok": "yes"}, {"ok": "no"})
    assert [without_token("POST", url, data=form).status_code for form in forms] == [204, 204, 409]
    assert web.post(f"{desk}/invoke/await_", json={"name": "a/b c"}).json()["result"] == forms[0]


def test_a_webhook_refuses_a_changed_url_a_large_body_and_a_deleted_agent(stack, web, desk):
    url = webhook(web, desk)
    assert without_token("POST", url[:-2]).status_code == 403
    assert without_token("POST", url, content=b"x" * (limits.WEBHOOK_BYTES + 1)).status_code == 413
    web.delete(desk)
    web.post(f"{desk}/invoke/note")
    assert without_token("POST", url).status_code == 404
    assert logged(web, desk, "complete") == []
    signature = url.rpartition(".")[2][:-2]
    assert [log for log in stack.home.glob("logs/*.log") if signature in log.read_text()] == []


def test_only_a_valid_traceparent_reaches_the_log(web, desk):
    for header in (TRACE, "nonsense", f"00-{'0' * 32}{TRACE[35:]}"):
        web.post(f"{desk}/invoke/note", headers={"traceparent": header}).raise_for_status()
    assert [e.get("traceparent") for e in logged(web, desk, "invoke")] == [None, TRACE, None, None]


def test_an_ephemeral_invocation_outlasts_the_wait_of_one_request(web, desk):
    nap = f"/v1/apps/desk/agents/Temp/{fresh_name()}/invoke/nap"
    accepted = web.post(nap, json={"seconds": 1.5}, headers={"Prefer": "wait=1"})
    assert accepted.status_code == 202
    assert web.get(accepted.headers["Location"] + "&wait=60").json() == {"result": "rested"}


def test_a_request_that_is_sent_again_with_its_key_has_one_effect(web, desk):
    web.post(f"{desk}/invoke/note")
    card = {"lowerBound": {"positive": ["env(?agent) @ ?agent : read : HOME"]}}
    for route, body in (("revert", None), (f"fork?into={fresh_name()}", None), ("cards", card)):
        headers = {"Idempotency-Key": route}
        once, again = (web.post(f"{desk}/{route}", json=body, headers=headers) for _ in range(2))
        assert once.raise_for_status().json() == again.json()
    assert web.post(f"{desk}/invoke/read").json() == {"result": ["x"]}
    assert len(logged(web, desk, "grant")) == 1


def test_an_export_names_blobs_that_hold_the_history_and_the_code(web, desk):
    exported = web.get(f"{desk}/export").json()
    history, bundle = (
        web.get("/v1/blobs/{sha256}/{size}".format(**blob)).content
        for blob in (exported["history"], exported["revision"]["bundle"])
    )
    assert [e["key"] for e in json.loads(history) if e["kind"] == "invoke"] == ["first"]
    assert hashlib.sha256(bundle).hexdigest() == exported["revision"]["bundle"]["sha256"]


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("schedule/note", "", 422, "needs a time or a cron"),
        ("schedule/note?at=2030-01-01T09:00", "", 422, "has no time zone"),
        ("schedule/note?at=2030-01-01T09:00Z&zone=Mars/Base", "", 422, "not a time zone"),
        ("schedule/note?cron=often", "", 422, "not a cron expression"),
        ("schedule/read?cron=* * * * *", "", 422, "read-only"),
        ("cancel?key=", "", 422, "idempotency key"),
        ("cancel?kee=first", "", 422, "kee"),
        ("cancel?key=first", "", 409, "already finished"),
        ("complete?promise=go", "yes", 400, "not JSON"),
        ("complete?promise=go", "", 400, "not JSON"),
        ("complete?promise=", "1", 422, "promise"),
        ("revert?to=3&invocations=1", "", 422, "not both"),
        ("revert?too=3", "", 422, "too"),
        ("revert?to=999", "", 422, "cannot be cut"),
        ("fork?into=..", "", 422, "cannot name an agent"),
        ("update?dry-run=true", "", 422, "dry-run"),
        ("update?how=magic", "", 422, "how"),
        ("update?revision=a.b", "", 404, "no revision"),
        ("cards", '{"lower": {}}', 422, "lower"),
        ("cards", '{"upperBound": {"negative": ["all"]}}', 422, "can never match"),
    ],
)
def test_a_bad_order_says_what_is_wrong_and_changes_nothing(web, desk, route, body, status, words):
    before = web.get(f"{desk}/oplog").json()["entries"]
    response = web.post(f"{desk}/{route}", content=body)
    assert (response.status_code, words in response.json()["detail"]) == (status, True), (
        response.text
    )
    assert web.get(f"{desk}/oplog").json()["entries"] == before
