"""The console in a real Chromium. `python -m tests.support.browser` fetches what that needs.

A test fails on an error in a page, a breach of the content security policy, a native dialog, or a
request to another host.
"""

import contextlib
import functools
from urllib.parse import urlsplit

from playwright.async_api import async_playwright, expect

from perdure._http import HttpClient
from tests.support import chromium, waiting
from tests.support.apps import unique
from tests.support.node import node_modules

DESKTOP = {"width": 1360, "height": 860}
PHONE = {"width": 390, "height": 844}
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script><b id="planted">'
"""For `assert_inert`."""

_REPORT_BREACHES = """addEventListener("securitypolicyviolation", (event) =>
    reportError(new Error(`CSP: ${event.violatedDirective} refused ${event.blockedURI}`)))"""
_RUN_AXE = "async (options) => ({violations: (await axe.run(options)).violations})"

expect.set_options(timeout=waiting.SECONDS * 1000)


class Console:
    def __init__(self, browser, url, token):
        self.browser, self.url, self._token = browser, url, token
        self.faults = []

    async def open(self, path="/", role="admin", *, theme="light", size=DESKTOP):
        """A new profile at /console`path`, or at a whole URL. With no `role` it is signed out."""
        url = f"{self.url}/console{path}" if path.startswith("/") else path
        context = await self.browser.new_context(
            viewport=size, color_scheme=theme, reduced_motion="reduce"
        )
        context.set_default_timeout(waiting.SECONDS * 1000)
        await context.add_init_script(_REPORT_BREACHES)
        if role:
            await self._sign_in(context, await self.token_for(role))
        page = await context.new_page()
        self._watch(page, urlsplit(url).hostname)
        await page.goto(url)
        return page

    async def token_for(self, role):
        if role == "admin":
            return self._token
        async with HttpClient(headers={"Authorization": f"Bearer {self._token}"}) as http:
            wanted = {"name": unique(role), "role": role}
            return (await http.post(f"{self.url}/v1/tokens", json=wanted)).json()["token"]

    async def _sign_in(self, context, token):
        answer = await context.request.post(f"{self.url}/auth/sign-in", data={"token": token})
        assert answer.ok, await answer.text()

    def _watch(self, page, host):
        def on_request(request):
            if urlsplit(request.url).hostname not in (host, None):
                self.faults.append(f"A request left for another host: {request.url}")

        async def on_dialog(dialog):
            if dialog.type == "beforeunload":
                await dialog.accept()
            else:
                self.faults.append(f"A script opened a dialog: {dialog.message}")
                await dialog.dismiss()

        page.on("request", on_request)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: self.faults.append(f"{page.url}: {error.stack}"))


@contextlib.asynccontextmanager
async def open_console(url=None, token=None):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(**chromium.launch_options())
        console = Console(browser, url, token)
        try:
            yield console
        finally:
            await browser.close()
    assert not console.faults, "\n".join(console.faults)


async def settled(page):
    """Wait until the page has its heading, and nothing in it is still loading."""
    await page.wait_for_selector("body:has(h1):not(:has([aria-busy=true]))")


async def serious_faults(page, only=None):
    """What axe holds to be serious or critical, a line for each element. `only` is one rule."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(_axe())
    options = {"resultTypes": ["violations"], "preload": False}
    if only:
        options["runOnly"] = [only]
    report = await page.evaluate(_RUN_AXE, options)
    return [
        f"{fault['id']}: {node['html'][:200]}: {node['failureSummary']}"
        for fault in report["violations"]
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]


async def assert_inert(page):
    """`MARKUP` is on the page as text, and nowhere as elements."""
    await expect(page.locator("body")).to_contain_text("<script>alert(2)</script>")
    assert await page.locator("#planted, body script, img[src=x]").count() == 0


async def screenshot(page, file, *, whole=True):
    await settled(page)
    await page.evaluate("document.fonts.ready")
    await page.screenshot(path=file, full_page=whole)


@functools.cache
def _axe():
    return (node_modules("axe-core@4.14.1") / "axe-core/axe.min.js").read_text()


if __name__ == "__main__":
    chromium.launch_options(for_extension=True)
    _axe()
