import asyncio
import json
import uuid

import httpx
import pytest

from perdure_contracts.streams import PEOPLE


@pytest.fixture
async def browser(gateway):
    """It has cookies, and no token."""
    async with httpx.AsyncClient(base_url=gateway.url, trust_env=False, timeout=None) as client:
        yield client


@pytest.fixture
async def holder(web):
    name = f"t{uuid.uuid4().hex}"
    return (await web.post("/v1/tokens", json={"name": name, "role": "approver"})).json()


async def sign_in(browser, holder):
    response = await browser.post("/auth/sign-in", json={"token": holder["token"]})
    assert response.status_code == 200, response.text
    return response


async def code_for(browser, holder):
    headers = {"Authorization": f"Bearer {holder['token']}"}
    page, code = (
        (await browser.post("/v1/sign-in-links", headers=headers)).json()["path"].split("#")
    )
    assert page == "/console/sign-in"
    return code.removeprefix("code=")


async def test_a_cookie_stands_for_its_token_and_does_not_hold_it(browser, holder):
    cookie = (await sign_in(browser, holder)).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert holder["token"].rpartition(".")[2] not in cookie
    me = (await browser.get("/v1/me")).json()
    assert (me["name"], me["role"]) == (holder["name"], "approver")
    assert "decide" in me["permissions"]
    assert "govern" not in me["permissions"]
    assert (await browser.get("/v1/tokens")).status_code == 403


@pytest.mark.parametrize("body", [{}, {"token": "perdure.admin.x"}, {"token": "é"}, {"code": "*"}])
async def test_a_wrong_proof_gets_no_cookie(browser, body):
    response = await browser.post("/auth/sign-in", json=body)
    assert (response.status_code, response.headers.get("Set-Cookie")) == (401, None)


async def test_a_sign_in_and_its_end_hold_on_another_gateway(run_gateway, browser, holder):
    await sign_in(browser, holder)
    [(name, value)] = browser.cookies.items()
    # As behind one load balancer.
    copy = {"Cookie": f"{name}={value}", "Host": browser.base_url.netloc.decode()}
    with run_gateway() as other:
        assert (await browser.get(f"{other.url}/v1/me", headers=copy)).status_code == 200
        assert (await browser.post("/auth/sign-out")).status_code == 204
        assert not browser.cookies
        assert (await browser.get(f"{other.url}/v1/me", headers=copy)).status_code == 401


async def test_revoking_a_token_ends_its_sign_ins_and_links_for_good(web, browser, holder):
    await sign_in(browser, holder)
    code = await code_for(browser, holder)
    await web.delete(f"/v1/tokens/{holder['name']}")
    assert (await browser.get("/v1/me")).status_code == 401
    await web.post("/v1/tokens", json={"name": holder["name"], "role": "admin"})
    assert (await browser.get("/v1/me")).status_code == 401
    assert (await browser.post("/auth/sign-in", json={"code": code})).status_code == 401


async def test_a_link_serves_once_and_is_no_cookie(browser, holder):
    code = await code_for(browser, holder)
    tries = (browser.post("/auth/sign-in", json={"code": code}) for _ in range(3))
    assert sorted(each.status_code for each in await asyncio.gather(*tries)) == [200, 401, 401]
    assert (await browser.get("/v1/me")).json()["name"] == holder["name"]
    assert (await browser.post("/v1/sign-in-links")).status_code == 403
    [name] = browser.cookies
    assert (await browser.get("/v1/me", headers={"Cookie": f"{name}={code}"})).status_code == 401


async def test_a_sign_in_and_a_link_expire(connection, browser, holder):
    await sign_in(browser, holder)
    [cookie], code = browser.cookies.values(), await code_for(browser, holder)
    bucket = await connection.jetstream().key_value(PEOPLE)
    for key in (f"browser.{cookie[:32]}", f"link.{code[:32]}"):
        stored = json.loads((await bucket.get(key)).value)
        await bucket.put(key, json.dumps(stored | {"expires_at": stored["at"]}).encode())
    assert "Sign in again" in (await browser.get("/v1/me")).json()["detail"]
    assert (await browser.post("/auth/sign-in", json={"code": code})).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
async def test_another_origin_can_neither_use_nor_change_a_sign_in(browser, holder, headers):
    await sign_in(browser, holder)
    for path in ("/v1/containment", "/auth/sign-out", "/auth/sign-in"):
        response = await browser.post(path, json={"token": holder["token"]}, headers=headers)
        assert "another site" in response.json()["detail"]
    assert (await browser.get("/v1/me", headers=headers)).status_code == 403
    assert (await browser.get("/v1/me", headers={"Sec-Fetch-Site": "none"})).status_code == 200


async def test_a_strange_host_is_refused_but_for_probes(web):
    strange = {"Host": "rebound.example.com"}
    response = await web.get("/v1/me", headers=strange)
    assert response.status_code == 403
    assert "PERDURE_ALLOWED_HOSTS" in response.json()["detail"]
    assert (await web.get("/readyz", headers=strange)).status_code == 200


async def test_behind_tls_the_cookie_is_secure_and_bound_to_the_host(browser, holder):
    headers = {"X-Forwarded-Proto": "https"}
    response = await browser.post("/auth/sign-in", json={"token": holder["token"]}, headers=headers)
    assert response.headers["Set-Cookie"].startswith("__Host-perdure=")
    assert "Secure" in response.headers["Set-Cookie"].split("; ")
    assert "Strict-Transport-Security" in response.headers


@pytest.mark.parametrize("path", ["/console/", "/v1/me", "/openapi.json", "/nothing"])
async def test_whatever_a_browser_is_sent_has_a_strict_policy(browser, path):
    policy = (await browser.get(path)).headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


async def test_people_are_listed_under_one_spelling(web):
    name = f"{uuid.uuid4().hex}@example.com"
    await web.put(f"/v1/people/{name.upper()}", json={"role": "viewer"})
    await web.put(f"/v1/people/{name}", json={"role": "admin"})

    async def roles():
        people = (await web.get("/v1/people")).json()["people"]
        return [person["role"] for person in people if person["name"].lower() == name]

    assert await roles() == ["admin"]
    assert (await web.delete(f"/v1/people/{name}")).status_code == 204
    assert await roles() == []
    assert (await web.delete(f"/v1/people/{name}")).status_code == 404


@pytest.mark.parametrize("name", ["admin", "rule:x@y", "a%0A@b", "a%2Fb@c", "%E2%84%AA@b"])
async def test_a_person_cannot_be_named_like_anything_else(web, name):
    response = await web.put(f"/v1/people/{name}", json={"role": "viewer"})
    assert "cannot name a person" in response.json()["detail"]
