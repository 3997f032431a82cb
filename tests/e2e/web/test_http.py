import hashlib
import json

import pytest

import perdure
from tests.support.apps import assert_each_start_has_one_end


def body_of(seen):
    return json.loads(bytes.fromhex(seen[2]))


@pytest.mark.parametrize("library", ["httpx", "httpx2"])
async def test_a_request_is_logged_by_digest_and_sent_with_an_idempotency_key(
    surfer, site, library
):
    url, options = f"{site.url}/echo?q=1", {"content": "héllo", "headers": {"Private": "mine"}}
    seen = await surfer.call("request", url=url, method="PUT", library=library, options=options)
    (visit,) = site.visits
    assert (visit.method, visit.target, visit.body) == ("PUT", "/echo?q=1", "héllo".encode())
    assert (visit.headers["private"], visit.headers["host"]) == ("mine", site.host)
    assert visit.headers["idempotency-key"]
    assert (seen[0], body_of(seen)["body"]) == (200, "héllo")
    (start,) = await surfer.log("start")
    digest = {"sha256": hashlib.sha256(visit.body).hexdigest(), "size": 6}
    assert (start["tool"], start["args"]) == ("http", {"method": "PUT", "url": url, "body": digest})


async def test_any_status_and_bytes_come_through_and_no_cookie_is_kept(surfer, site):
    status, headers, body = await surfer.call("request", url=f"{site.url}/bytes")
    assert (status, headers["set-cookie"], body) == (418, "visitor=1", "ff00fe")
    assert (
        "cookie" not in body_of(await surfer.call("request", url=f"{site.url}/packed"))["headers"]
    )


async def test_a_response_that_unpacks_beyond_the_limit_fails_once(surfer, site):
    seen = await surfer.call("request", url=f"{site.url}/huge")
    assert seen.startswith("httpx.ReadError: The response would take more than 64 MiB")
    assert len(site.visits) == 1


async def test_a_host_without_a_grant_is_denied_with_the_fix(remote, site):
    with pytest.raises(perdure.InvocationFailed) as failed:
        await remote.agent("surfer/Homebody").call("get", url=f"{site.url}/echo")
    assert failed.value.type_name == "Denied"
    assert f'"network(?agent) @ ?agent : connect : {site.host}"' in failed.value.message
    assert site.visits == []


async def test_each_redirect_is_a_call_that_is_judged_again(surfer, site, other_site):
    async def follow(to):
        options = {"params": {"to": to}, "follow_redirects": True}
        return await surfer.call("request", url=f"{site.url}/redirect", options=options)

    assert (await follow(other_site.url))[0] == 200
    refused = await follow(f"http://localhost:{other_site.port}/")
    assert refused.startswith("perdure.errors.Denied: ")
    assert f'may not connect to "localhost:{other_site.port}"' in refused
    assert [end["outcome"] for end in await surfer.log("end")] == ["ok", "ok", "ok", "denied"]
    assert len(other_site.visits) == 1


async def test_a_request_cannot_name_one_host_and_ask_for_another(surfer, site):
    url = f"{site.url}/echo"
    fronted = await surfer.call("request", url=url, options={"headers": {"Host": "localhost"}})
    assert "Denied: The Host header" in fronted
    assert "Denied: A tunnel" in await surfer.call("request", url=url, method="CONNECT")
    assert "UnsupportedProtocol" in await surfer.call("request", url=f"ftp://{site.host}/")
    assert site.visits == []


@pytest.mark.parametrize(
    ("method", "error", "advice"),
    [
        ("blocking", "UnrecordedEffect", "httpx.AsyncClient"),
        ("by_proxy", "UnrecordedEffect", "Take the proxy"),
        ("peek", "ReadOnlyViolation", "ordinary method"),
    ],
)
async def test_what_cannot_be_recorded_says_what_to_write(surfer, site, method, error, advice):
    await surfer.call("recall")
    with pytest.raises(perdure.InvocationFailed, match=f"^{error}: .*{advice}"):
        await surfer.call(method, url=f"{site.url}/echo")
    assert site.visits == []


async def test_a_request_that_the_agent_gives_up_on_is_ended(surfer, site):
    site.hold = lambda visit: True
    assert await surfer.call("impatient", url=f"{site.url}/lines") == "gave up"
    assert [end["outcome"] for end in await surfer.logged("end")] == ["cancelled"]


async def test_a_kill_repeats_only_unfinished_requests_and_errors_replay_as_they_were(
    surfer, site, kill_executor
):
    site.hold = lambda visit: visit.path != "/cut"
    errors = [
        await surfer.call("request", url=f"{site.url}/cut", library="httpx2"),
        await surfer.call("request", url=f"{site.url}/chat", options={"timeout": 0.2}),
    ]
    assert [e.partition(":")[0] for e in errors] == [
        "httpx2.RemoteProtocolError",
        "httpx.ReadTimeout",
    ]
    site.visits.clear()
    site.held.clear()

    key = await surfer.send("stream_and_upload", url=site.url)
    await site.holding(3)
    await kill_executor()
    await site.holding(6)
    site.release()
    assert await surfer.result(key) == [["one", "two a"], ["one", "two b"]]
    assert await surfer.call("recall") == errors

    def by_key(visits):
        return {visit.headers["idempotency-key"]: visit for visit in visits}

    first, second = by_key(site.visits[:3]), by_key(site.visits[3:])
    assert first == second
    assert (len(site.visits), len(first), sum(key.startswith("own-") for key in first)) == (6, 3, 1)
    assert_each_start_has_one_end(await surfer.log())


async def test_a_repeat_that_is_denied_leaves_the_outcome_unknown(
    remote, surfer, site, kill_executor
):
    site.hold = lambda visit: True
    await remote.set_secret("token", "soon deleted", [site.host])
    options = {"headers": {"Key": "perdure-secret~token~"}, "timeout": None}
    key = await surfer.send("request", url=f"{site.url}/lines", options=options)
    await site.holding()
    await remote.delete_secret("token")
    await kill_executor()
    assert (await surfer.result(key)).startswith("perdure.errors.OutcomeUnknown: ")
    assert len(site.visits) == 1


async def test_the_log_of_a_chat_of_200_turns_grows_linearly(surfer, site):
    await surfer.call("chat", url=f"{site.url}/chat", turns=200)
    assert len(site.visits[-1].body) > 100_000
    entries = await surfer.log("start", "end")
    assert len(entries) == 400
    assert not any(field.endswith("_blob") for entry in entries for field in entry)
    sizes = [len(json.dumps(entry)) for entry in entries]
    assert sum(sizes[200:]) < 1.05 * sum(sizes[:200])
