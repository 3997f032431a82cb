"""Two gateways and a real provider. tests/unit/gateway/test_oidc.py has those that misbehave."""

import uuid

import httpx
import pytest

from tests.support.oidc import run_provider
from tests.support.services import free_port

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def settings():
    with free_port() as port, run_provider(f"http://127.0.0.1:{port}") as settings:
        yield settings | {"PERDURE_HTTP_PORT": port}


@pytest.fixture(scope="module")
def gateway(run_gateway, settings):
    with run_gateway(settings) as service:
        yield service


@pytest.fixture
async def browser(gateway):
    async with httpx.AsyncClient(base_url=gateway.url, trust_env=False, timeout=None) as client:
        yield client


@pytest.fixture
def email():
    return f"{uuid.uuid4().hex}@example.com"


async def visit_provider(browser, **form):
    """The query with which it sends the browser back."""
    url = (await browser.post("/auth/oidc/begin")).json()["url"]
    async with httpx.AsyncClient(trust_env=False, timeout=None) as there:
        page = await there.get(url, follow_redirects=True)
        resume = (await there.post(page.url, data=form)).next_request
        return dict((await there.send(resume)).next_request.url.params)


async def sign_in(browser, **form):
    return await browser.post("/auth/oidc/finish", json=await visit_provider(browser, **form))


async def test_a_listed_person_has_the_role_that_the_list_gives_at_each_moment(web, browser, email):
    await web.put(f"/v1/people/{email}", json={"role": "admin"})
    assert (await sign_in(browser, email=email.upper())).json()["name"] == email
    assert (await browser.get("/v1/tokens")).status_code == 200
    await web.put(f"/v1/people/{email}", json={"role": "viewer"})
    assert "Ask an admin for the role admin" in (await browser.get("/v1/tokens")).json()["detail"]
    await web.delete(f"/v1/people/{email}")
    assert (await browser.get("/v1/me")).status_code == 401


async def test_the_first_group_gives_the_role_unless_the_list_does(web, browser, email):
    me = (await sign_in(browser, email=email, groups="staff engineers security")).json()
    assert me["role"] == "approver"
    await web.put(f"/v1/people/{email}", json={"role": "viewer"})
    assert (await browser.get("/v1/me")).json()["role"] == "viewer"


@pytest.mark.parametrize(
    ("form", "why"),
    [
        ({"groups": "staff"}, "has no role here"),
        ({"groups": "security", "unverified": 1}, "has not verified"),
        ({"cancel": 1}, "access_denied"),
    ],
)
async def test_others_are_told_why_they_stay_out(browser, email, form, why):
    assert why in (await sign_in(browser, email=email, **form)).json()["detail"]
    assert (await browser.get("/v1/me")).status_code == 401


async def test_a_code_serves_only_the_browser_that_asked_for_it(browser, email):
    first = await visit_provider(browser, email=email, groups="security")
    second = await visit_provider(browser, email=email, groups="security")
    response = await browser.post("/auth/oidc/finish", json=first)
    assert "did not begin in this browser" in response.json()["detail"]
    # With the right state, it is the provider that misses the code's verifier.
    response = await browser.post("/auth/oidc/finish", json=second | {"code": first["code"]})
    assert "invalid_grant" in response.json()["detail"]


async def test_one_gateway_finishes_what_another_began(run_gateway, settings, browser, email):
    query = await visit_provider(browser, email=email, groups="security")
    same_site = {"Host": browser.base_url.netloc.decode()}
    with free_port() as port, run_gateway(settings | {"PERDURE_HTTP_PORT": port}) as other:
        await browser.post(f"{other.url}/auth/oidc/finish", json=query, headers=same_site)
    assert (await browser.get("/v1/me")).json()["name"] == email


async def test_under_another_name_the_gateway_says_where_to_begin(browser, gateway):
    response = await browser.post("/auth/oidc/begin", headers={"Host": "localhost"})
    assert f"{gateway.url}/console/sign-in" in response.json()["detail"]
