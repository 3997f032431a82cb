import asyncio
import subprocess
import sys

import httpx
import pytest

from perdure_contracts import limits, record_api
from perdure_contracts.endpoints import PROBLEM_HEADER
from perdure_contracts.executor_api import Progress
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Problem
from perdure_contracts.streams import TOKENS
from perdure_contracts.webhooks import Webhook
from tests.support.waiting import eventually

INVOKE = "/v1/apps/shop/agents/Cart/c1/invoke/add"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def problem_in(response):
    document = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert document["status"] == response.status_code
    assert all(document[field] for field in ("type", "title", "detail"))
    return response.status_code, document["code"]


async def issue(web, name, role="operator"):
    return (await web.post("/v1/tokens", json={"name": name, "role": role})).json()["token"]


async def metrics(web, gateway):
    url = f"http://127.0.0.1:{gateway.port}/metrics"
    return (await web.get(url, headers=bearer("metrics"))).text


async def test_a_token_works_on_every_replica_until_the_moment_it_is_revoked(web, run_gateway):
    with run_gateway() as other:
        token = await issue(web, "roaming")
        assert (await web.get(f"{other.url}/v1/apps", headers=bearer(token))).status_code == 200
        await web.delete("/v1/tokens/roaming")
        assert (await web.get(f"{other.url}/v1/apps", headers=bearer(token))).status_code == 401
        await issue(web, "roaming")
        assert (await web.get(f"{other.url}/v1/apps", headers=bearer(token))).status_code == 401


async def test_a_token_is_neither_stored_nor_listed(web, connection):
    secret = (await issue(web, "kept")).rpartition(".")[2]
    stored = await (await connection.jetstream().key_value(TOKENS)).get("kept")
    listed = await web.get("/v1/tokens")
    assert "kept" in [token["name"] for token in listed.json()["tokens"]]
    assert secret not in listed.text + stored.value.decode()


async def test_a_name_that_is_taken_leaves_the_first_token_working(web):
    token = await issue(web, "taken")
    for name in ("taken", "admin"):
        again = await web.post("/v1/tokens", json={"name": name, "role": "admin"})
        assert problem_in(again) == (409, "conflict")
    assert (await web.get("/v1/apps", headers=bearer(token))).status_code == 200


@pytest.mark.parametrize(
    "header", [b"", b"Bearer", b"Basic abc", b"Bearer perdure.*.x", b"Bearer \xff"]
)
async def test_without_a_good_token_not_even_the_routes_are_revealed(web, header):
    for path in ("/v1/apps", "/v1/no-such-route", "/v1/apps/%FF", INVOKE):
        response = await web.get(path, headers={"Authorization": header})
        assert problem_in(response) == (401, "unauthenticated")
        assert response.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("GET", "/docs", None, (404, "not-found")),
        ("GET", "/%761/apps", None, (404, "not-found")),
        ("GET", "/v1/apps/*", None, (404, "not-found")),
        ("GET", INVOKE, None, (405, "malformed")),
        ("GET", "/v1/agents?limit=0", None, (422, "invalid")),
        ("GET", "/v1/search?text=%FF", None, (400, "malformed")),
        ("GET", f"/v1/blobs/{'0' * 64}/1", None, (404, "not-found")),
        ("GET", "/v1/apps/shop/agents/Cart/c1/result?key=k&wait=nan", None, (422, "invalid")),
        ("POST", "/v1/apps", b"", (422, "invalid")),
        ("POST", "/v1/tokens", b'{"name": "a.>", "role": "viewer"}', (422, "invalid")),
        ("POST", "/v1/tokens", b'{"name": "a", "role": "king"}', (422, "invalid")),
        ("DELETE", "/v1/tokens/nobody", None, (404, "not-found")),
        ("POST", INVOKE.replace("c1", "%FF"), None, (400, "malformed")),
        ("POST", INVOKE.replace("c1", "a%0Ab"), None, (422, "invalid")),
        ("POST", INVOKE.replace("c1", "%2E%2E"), None, (422, "invalid")),
        ("POST", INVOKE.replace("c1", "x" * 513), None, (422, "invalid")),
        ("POST", INVOKE.replace("shop", "a%2Fb"), None, (422, "invalid")),
        ("POST", INVOKE, b"[1]", (422, "invalid")),
        ("POST", INVOKE, b"{} {}", (400, "malformed")),
        ("POST", INVOKE, b'{"a": NaN}', (400, "malformed")),
        ("POST", INVOKE, b'{"a": "\xe9"}', (400, "malformed")),
        pytest.param("POST", INVOKE, b'{"a":' * 100_000, (400, "malformed"), id="deep"),
    ],
)
async def test_bad_input_gets_a_problem_and_reaches_no_executor(
    web, executor, method, path, body, expected
):
    assert problem_in(await web.request(method, path, content=body)) == expected
    assert executor.asked == []


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 99999999999\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + b" " * (limits.INLINE_BYTES + 1),
    ],
    ids=["stated", "chunked"],
)
async def test_a_body_past_the_limit_is_refused_before_it_ends(web, rest):
    reader, writer = await asyncio.open_connection(web.base_url.host, web.base_url.port)
    head = (
        f"POST /v1/tokens HTTP/1.1\r\nHost: h\r\nAuthorization: {web.headers['Authorization']}\r\n"
    )
    writer.write(head.encode() + rest)
    assert (await reader.readline()).startswith(b"HTTP/1.1 413")
    writer.close()


async def test_it_polls_until_there_is_a_result_and_passes_that_on_unaltered(web, executor):
    waiting = asyncio.create_task(web.post(INVOKE))
    await eventually(lambda: len(executor.asked) > 3)
    executor.reply = Progress(finished=Result.ok("[1.10, 1e999]"))
    assert (await waiting).text == '{"result":[1.10, 1e999]}'
    assert (executor.asked[0], set(executor.asked[1:])) == ("invoke", {"await"})


async def test_polling_stops_when_the_caller_has_gone(web, executor, gateway):
    waiting = asyncio.create_task(web.post(INVOKE))
    await eventually(lambda: "await" in executor.asked)
    waiting.cancel()
    ended = 'route="/v1/apps/{app}/agents/{type}/{name}/invoke/{method}",status="499"'

    async def has_ended():
        return ended in await metrics(web, gateway)

    await eventually(has_ended)
    assert "Cart" not in await metrics(web, gateway)


async def test_a_wait_ends_when_its_token_is_revoked(web, executor):
    waiting = asyncio.create_task(web.post(INVOKE, headers=bearer(await issue(web, "waiter"))))
    await eventually(lambda: "await" in executor.asked)
    await web.delete("/v1/tokens/waiter")
    assert problem_in(await waiting) == (401, "unauthenticated")


async def test_overload_says_when_to_try_again_and_under_which_key(web, executor):
    executor.reply = Problem(code="overloaded", detail="The queue is full.")
    response = await web.post(INVOKE)
    assert problem_in(response) == (429, "overloaded")
    assert int(response.headers["Retry-After"]) > 0
    assert response.headers["Idempotency-Key"]


async def test_a_gateway_that_stops_tells_those_who_wait_to_ask_again(web, executor, run_gateway):
    with run_gateway() as other:
        waiting = asyncio.create_task(
            web.post(other.url + INVOKE, headers={"Idempotency-Key": "k"})
        )
        await eventually(lambda: "await" in executor.asked)
        await asyncio.to_thread(other.stop)
        response = await waiting
        assert problem_in(response) == (503, "unavailable")
        assert response.headers["Idempotency-Key"] == "k"
        assert "Traceback" not in other.log.read_text()


async def test_a_table_that_is_cut_short_is_a_failed_download(web, connection):
    first = record_api.FoundList(entries=[], more=True, reached=5, newest=9, is_current=True)
    fault = Problem(code="internal", detail="It broke.")
    replies = iter([(first, None), (fault, {PROBLEM_HEADER: fault.code})])

    async def search(message):
        reply, headers = next(replies)
        await connection.publish(message.reply, reply.model_dump_json().encode(), headers=headers)

    await connection.subscribe(record_api.SEARCH.subject, cb=search)
    await connection.flush()
    with pytest.raises(httpx.RemoteProtocolError, match="incomplete chunked read"):
        await web.get("/v1/record/table")


async def test_a_webhooks_url_is_in_no_metric_and_no_log(web, executor, gateway):
    signed = Webhook(agent="shop/Cart/c1", born=0, promise="paid").token("hooks")
    answers = [await web.request(method, f"/webhooks/{signed}") for method in ("POST", "GET")]
    answers.append(await web.post(f"/webhooks/{signed}/more"))
    assert [answer.status_code for answer in answers] == [204, 405, 404]
    written = await metrics(web, gateway) + gateway.log.read_text()
    assert 'route="/webhooks/{signed}"' in written
    assert signed.partition(".")[2] not in written


def test_a_port_that_is_taken_is_a_clear_error(gateway):
    settings = gateway.env | {"PERDURE_HEALTH_PORT": "0"}
    command = [sys.executable, "-m", "perdure_gateway"]
    result = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"port {httpx.URL(gateway.url).port}" in result.stderr
    assert "Traceback" not in result.stderr
