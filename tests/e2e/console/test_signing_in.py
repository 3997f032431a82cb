import json

import pytest

from tests.support.apps import unique
from tests.support.browser import PHONE, expect, open_console, serious_faults
from tests.support.oidc import run_provider
from tests.support.services import free_port, run_service
from tests.support.websites import Answer, run_site

pytestmark = [pytest.mark.full, pytest.mark.timeout(400)]


def heading(page, name):
    return expect(page.get_by_role("heading", name=name, level=1))


async def test_a_token_signs_in_at_the_page_that_was_asked_for_until_it_is_revoked(console, remote):
    token = (await remote.create_token(name := unique(), "approver"))["token"]
    page = await console.open("/holds?state=decided", role=None, size=PHONE)
    await page.get_by_label("Token").fill("a guess")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("That token is wrong")
    assert await serious_faults(page) == []

    await page.get_by_label("Token").fill(token)
    await page.keyboard.press("Enter")
    await heading(page, "Holds").to_be_visible()
    assert await page.evaluate("document.cookie + JSON.stringify(localStorage)") == "{}"

    await page.get_by_role("link", name="Waiting").click()
    await remote.revoke_token(name)
    await heading(page, "Sign in").to_be_visible()


async def test_a_link_signs_in_once_and_signing_out_ends_it(console, remote):
    link = (await remote.sign_in_link())["url"]
    page = await console.open(link, role=None)
    await heading(page, "Agents").to_be_visible()
    await page.get_by_role("button", name="Sign out").click()
    await heading(page, "Sign in").to_be_visible()

    await page.goto(link)
    await expect(page.get_by_role("alert")).to_contain_text("has been used")
    assert page.url == f"{console.url}/console/sign-in"
    assert (await page.request.get(f"{console.url}/v1/me")).status == 401


async def test_a_page_on_another_port_cannot_act_with_the_cookie(console, remote):
    """SameSite lets the cookie go along, since to it the two are one site."""
    page, name = await console.open("/settings"), unique()
    async with run_site(
        lambda _: Answer(b"A neighbour", headers=[("Content-Type", "text/html")])
    ) as neighbour:
        await page.goto(neighbour.url)
        options = {"method": "POST", "mode": "no-cors", "credentials": "include"}
        options["body"] = json.dumps({"name": name, "role": "admin"})
        send = "([url, options]) => fetch(url, options).then(() => 'sent', () => 'sent')"
        await page.evaluate(send, [f"{console.url}/v1/tokens", options])
        assert name not in [token["name"] for token in await remote.tokens()]
    await page.goto(f"{console.url}/console/settings")
    await page.evaluate(send, [f"{console.url}/v1/tokens", options])
    assert name in [token["name"] for token in await remote.tokens()]


async def test_a_person_signs_in_at_the_provider_once_an_admin_has_listed_them(stack):
    email = f"{unique()}@example.com"

    async def sign_in(page):
        await page.get_by_role("button", name="Continue with localhost").click()
        await page.get_by_label("Email").fill(email)
        await page.get_by_role("button", name="Continue").click()

    with (
        free_port() as port,
        run_provider(url := f"http://127.0.0.1:{port}") as settings,
        run_service("gateway", stack.env_of("gateway") | settings | {"PERDURE_HTTP_PORT": port}),
    ):
        async with open_console(url, stack.token) as console:
            page = await console.open("/holds", role=None)
            await sign_in(page)
            await expect(page.get_by_role("alert")).to_contain_text(f"{email} has no role here")

            admin = await console.open("/settings/people")
            await expect(admin.get_by_role("table", name="Groups")).to_contain_text("security")
            await admin.get_by_role("button", name="Add a person").click()
            await admin.get_by_label("Email address").fill(email)
            await admin.get_by_role("dialog").get_by_label("Role").select_option("approver")
            await admin.get_by_role("button", name="Add", exact=True).click()
            await expect(admin.get_by_role("row", name=email)).to_contain_text("approver")

            # The provider remembers them, and sends them straight back.
            await page.goto(f"{url}/console/holds")
            await page.get_by_role("button", name="Continue with localhost").click()
            await heading(page, "Holds").to_be_visible()
            await expect(page.locator(".account")).to_contain_text(email)

            await admin.get_by_role("button", name=f"Remove {email}").click()
            await admin.get_by_role("button", name="Remove", exact=True).click()
            await heading(page, "Sign in").to_be_visible()
            at_provider = f"another host: {settings['PERDURE_OIDC_ISSUER']}/"
            console.faults[:] = [fault for fault in console.faults if at_provider not in fault]
