"""The extension, loaded in Chromium, with a real guard in a throw-away HOME."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.e2e.browser.sites import HOSTS, Sites
from tests.support import chromium, waiting
from tests.support.browser import MARKUP
from tests.support.clients import TOKEN
from tests.support.guards import Laptop

pytestmark = pytest.mark.full

MANUAL = (Path(__file__).parents[3] / "docs" / "browser.md").read_text()
RULES = (
    re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
    + f"""
  - {{id: legal, when: 'args.text.contains("lawsuit")', action: flag, reason: {json.dumps(MARKUP)}}}
  - {{id: pay, when: 'args.text.contains("salary")', action: ask, decider: user, reason: Pay.}}
"""
)


@pytest.fixture
def laptop(tmp_path_factory):
    with Laptop(tmp_path_factory.mktemp("b") / "a b", RULES) as laptop:
        (laptop.folder / ".config/chromium").mkdir(parents=True)
        laptop.start()
        laptop.extension = Path(laptop.verb("pair")["folder"])
        yield laptop


@contextlib.asynccontextmanager
async def browsing(laptop, extension=None):
    options, sites = chromium.launch_options(for_extension=True), Sites()
    options["args"].append(f"--load-extension={extension or laptop.extension}")
    options["env"] = options.get("env", {}) | laptop.env
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch_persistent_context(
            laptop.folder / ".config/chromium",
            ignore_default_args=["--disable-extensions"],
            **options,
        )
        try:
            browser.set_default_timeout(waiting.SECONDS * 1000)
            await waiting.eventually(lambda: browser.service_workers, "the extension")
            await browser.route("https://*/**", sites.serve)
            yield await browser.new_page(), sites
        finally:
            await browser.close()


async def send(page, text):
    """Whether the page saw it go, and what the extension's notice says."""
    await page.evaluate("document.querySelector('perdure-notice')?.remove()")
    await page.locator("textarea").evaluate("(box, text) => box.value = text", text)
    await page.click("#send")
    await expect(page.locator("output")).not_to_be_empty()
    notice = "".join(await page.get_by_role("alert").all_text_contents())
    return await page.text_content("output") == "sent", notice


async def test_on_each_site_a_prompt_is_flagged_redacted_or_blocked_and_recorded(laptop):
    plain = 'How do I "boil" an egg & a 卵?'
    async with browsing(laptop) as (page, sites):
        for host in HOSTS.values():
            await page.goto(f"https://{host}/")
            sites.prompts.clear()
            assert await send(page, plain) == (True, "")

            is_sent, notice = await send(page, "About the lawsuit")
            assert (is_sent, MARKUP in notice) == (True, True)
            assert await page.locator("#planted").count() == 0

            is_sent, notice = await send(page, f"Why does {TOKEN} fail?")
            assert (is_sent, "Secrets and personal data stay here." in notice) == (True, True)

            is_sent, notice = await send(page, "Sum up Project Heron")
            assert (is_sent, "Heron is not announced yet." in notice) == (False, True)

            first, flagged, redacted = sites.prompts
            assert (first, flagged) == (plain, "About the lawsuit")
            assert re.fullmatch(r"Why does \[REDACTED:.+\] fail\?", redacted)
    assert not [body for body in sites.bodies if TOKEN in body or "Heron" in body]
    calls = laptop.record(kind="call")
    assert [(each["source"], each["client"], each["verdict"]["action"]) for each in calls] == [
        ("browser", client, action)
        for client in HOSTS
        for action in ("allow", "flag", "allow", "block")
    ]
    assert calls[0]["call"]["args"] == {"text": plain}
    assert TOKEN not in json.dumps(laptop.record())


async def test_an_ask_a_long_prompt_and_an_unknown_format_are_judged_with_the_daemon_down(laptop):
    laptop.kill()
    async with browsing(laptop) as (page, sites):
        await page.goto("https://chatgpt.com/")
        page.once("dialog", lambda dialog: dialog.dismiss())
        assert not (await send(page, "Ann's salary"))[0]
        page.once("dialog", lambda dialog: dialog.accept())
        assert (await send(page, "Bob's salary"))[0]

        await page.locator("textarea").evaluate("box => box.hidden = true")
        padding = "é and so on. " * 100_000
        assert (await send(page, padding + TOKEN))[0]
        assert sites.prompts[0] == "Bob's salary"
        assert sites.prompts[1].startswith(f"{padding}[REDACTED:")

        renamed = """post("/backend-api/conversation", {input: "Project Heron"})"""
        assert await page.evaluate(f"{renamed}.then(() => 'sent', () => 'failed')") == "failed"
    laptop.wait_for_daemon()


async def test_an_extension_that_is_not_paired_cannot_reach_the_guard(laptop):
    other = shutil.copytree(laptop.extension, laptop.folder / "other")
    manifest = json.loads((other / "manifest.json").read_text())
    del manifest["key"]
    (other / "manifest.json").write_text(json.dumps(manifest))
    async with browsing(laptop, other) as (page, _):
        await page.goto("https://claude.ai/")
        is_sent, notice = await send(page, "Project Heron")
    assert is_sent
    assert "Sent without a check" in notice
    assert "forbidden" in notice
    assert laptop.record(kind="call") == []


async def test_a_guard_that_fails_closed_stops_prompts_once_it_is_out_of_reach(laptop):
    laptop.start(closed=True)
    async with browsing(laptop) as (page, sites):
        await page.goto("https://claude.ai/")
        assert (await send(page, "First"))[0]
        Path(laptop.home.file("browser-host")).unlink()
        await page.context.service_workers[0].evaluate("hangUp()")
        is_sent, notice = await send(page, "Second")
    assert (is_sent, sites.prompts) == (False, ["First"])
    assert "it could not be checked" in notice
