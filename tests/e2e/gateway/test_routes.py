import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

from tests.e2e.gateway.mirroring import with_mirror
from tests.support.waiting import until


def entries(web, agent):
    return web.get(f"{agent}/oplog").json().get("entries", [])


def test_the_key_that_the_gateway_made_joins_the_same_invocation(web, agent):
    first = web.post(f"{agent}/invoke/count")
    key = {"Idempotency-Key": first.headers["Idempotency-Key"]}
    assert web.post(f"{agent}/invoke/count", headers=key).json() == first.json()
    assert web.post(f"{agent}/invoke/count").json()["result"][1] == 2


def test_a_key_with_other_arguments_is_refused(web, agent):
    key = {"Idempotency-Key": "k"}
    web.post(f"{agent}/invoke/count", json={"by": 1}, headers=key)
    response = web.post(f"{agent}/invoke/count", json={"by": 2}, headers=key)
    assert (response.status_code, response.json()["code"]) == (422, "key-reused")


@pytest.mark.parametrize("key", ["..", "a/b?c=d&e+f#%41", "заказ 17"])
def test_an_invocation_that_is_not_waited_for_is_found_at_its_location(web, agent, key):
    headers = {"Prefer": "respond-async", "Idempotency-Key": key.encode()}
    accepted = web.post(f"{agent}/invoke/shine", json={"text": "a"}, headers=headers)
    assert (accepted.status_code, accepted.json()["key"]) == (202, key)
    assert [entry["key"] for entry in entries(web, agent) if entry["kind"] == "invoke"] == [key]
    result = web.get(accepted.headers["Location"], headers={"Prefer": "wait=100"})
    assert result.json() == {"result": "A"}


def test_a_wait_that_runs_out_answers_202(web, agent):
    slow = {"text": "a", "seconds": 600}
    accepted = web.post(f"{agent}/invoke/shine", json=slow, headers={"Prefer": "wait=1"})
    assert accepted.status_code == web.get(accepted.headers["Location"]).status_code == 202


def test_a_method_that_raises_gives_its_error(web, agent):
    response = web.post(f"{agent}/invoke/crack", json={"message": "seven years"})
    problem = response.json()
    assert (response.status_code, problem["outcome"]) == (424, "error")
    assert (problem["error"]["type"], problem["error"]["message"]) == ("ValueError", "seven years")
    assert "mirror.py" in problem["error"]["traceback"]


@pytest.mark.parametrize(
    ("change", "body", "hint"),
    [
        (("/mirror/", "/mirorr/"), {}, "mirorr"),
        (("/Mirror/", "/Mirorr/"), {}, "Mirror"),
        (("/count", "/cuont"), {}, "count"),
        (("/count", "/__init__"), {}, "__init__"),
        (("", ""), {"by": "many"}, "by"),
        (("", ""), {"bye": 1}, "bye"),
    ],
)
def test_a_wrong_invocation_is_refused_before_anything_is_logged(web, agent, change, body, hint):
    response = web.post(f"{agent}/invoke/count".replace(*change), json=body)
    assert response.status_code in (404, 422)
    assert hint in response.json()["detail"]
    assert web.get(f"{agent}/oplog").status_code == 404


def test_a_byte_order_mark_and_crlf_are_fine(web, agent):
    body = '\ufeff{\r\n"value": "é"\r\n}\r\n'.encode()
    assert web.post(f"{agent}/invoke/echo", content=body).json() == {"result": "é"}


def test_a_value_larger_than_any_message_goes_there_and_back_and_is_linked_in_the_log(web, agent):
    value = "é" * 5_000_000
    assert web.post(f"{agent}/invoke/echo", json={"value": value}).json()["result"] == value
    [finish] = [entry for entry in entries(web, agent) if entry["kind"] == "finish"]
    assert web.get(finish["result_blob"]["href"]).json() == value


def test_the_log_shows_values_and_times_as_such(web, agent):
    web.post(f"{agent}/invoke/shine", json={"text": "a"})
    by_kind = {entry["kind"]: entry for entry in entries(web, agent)}
    start, end = by_kind["start"], by_kind["end"]
    assert (start["tool"], start["args"]["text"]) == ("polish", "a")
    assert (end["start"], end["outcome"], end["result"]) == (start["index"], "ok", "A")
    assert datetime.fromisoformat(start["at"]) <= datetime.fromisoformat(end["at"])


def test_a_page_that_an_agent_wrote_is_not_served_as_one(web, agent):
    page = b"<script>alert(1)</script>"
    web.post(f"{agent}/invoke/write", json={"path": "/workspace/a.html", "hexadecimal": page.hex()})
    response = web.get(f"{agent}/file", params={"path": "/workspace/a.html"})
    assert response.content == page
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"] == "attachment"
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_an_app_shows_its_docstrings_and_schemas(web):
    mirror = web.get("/v1/apps/mirror").json()["agents"]["Mirror"]
    assert mirror["description"] == "Gives back what it is given."
    assert mirror["methods"]["echo"]["description"] == "Return the value."
    assert mirror["methods"]["count"]["parameters"]["properties"]["by"]["type"] == "integer"


def test_a_bundle_that_is_no_archive_is_refused(web):
    response = web.post("/v1/apps", content=b"not a zip")
    assert response.status_code == 422
    assert "zip" in response.json()["detail"]


def test_one_request_outlives_its_executor(new_stack, agent):
    stack = with_mirror(new_stack())
    headers = {"Authorization": f"Bearer {stack.token}"}
    options = {"base_url": stack.url, "headers": headers, "timeout": None, "trust_env": False}
    [executor] = stack.pids("executor")
    with httpx.Client(**options) as web, ThreadPoolExecutor() as pool:
        waiting = pool.submit(web.post, f"{agent}/invoke/shine", json={"text": "a", "seconds": 5})
        until(lambda: "start" in [entry["kind"] for entry in entries(web, agent)])
        os.kill(executor, signal.SIGKILL)
        assert waiting.result().json() == {"result": "A"}
        kinds = [entry["kind"] for entry in entries(web, agent)]
    assert (kinds.count("invoke"), kinds.count("attempt"), kinds.count("end")) == (1, 1, 1)
