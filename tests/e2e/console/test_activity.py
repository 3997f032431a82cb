import csv
import json
import re
import secrets
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from perdure_ledger.signing import signer_of
from tests.support.apps import Remote, unique
from tests.support.browser import MARKUP, assert_inert, serious_faults
from tests.support.cashier import deploy_cashiers

pytestmark = pytest.mark.full


@pytest.fixture
async def api(stack):
    async with Remote.of(stack) as api:
        yield api


def rows(page):
    return page.get_by_role("table").first.locator("tbody tr")


async def test_it_follows_a_session_holds_only_a_page_and_searches(console, api):
    cashier = api.agent(await deploy_cashiers(api))
    page = await console.open(f"/activity?{urlencode({'session': cashier.id})}", role="viewer")
    await expect(page.get_by_text("No entry matches")).to_be_visible()

    await cashier.call("pay", amounts=[7], note=(needle := unique("needle")))
    await expect(rows(page).first).to_contain_text("invocation finished")
    await page.get_by_label("Kind").select_option("call")
    await expect(rows(page)).to_have_count(1)

    # Once more than a page at once, and once a little at a time.
    for amounts in (range(1000, 1230), range(1230, 1233)):
        await cashier.call("pay", amounts=list(amounts))
        await expect(rows(page).first).to_contain_text(f'"amount":{amounts[-1]}')
        assert await rows(page).count() == 100
    await page.get_by_role("button", name="Next").click()
    await expect(rows(page).first).to_contain_text('"amount":1132')

    await page.get_by_role("link", name="By session").click()
    await expect(rows(page)).to_have_count(1)
    await expect(rows(page).get_by_role("img", name="234 calls")).to_be_visible()
    assert await serious_faults(page) == []

    await page.get_by_role("link", name="Entries").click()
    await page.get_by_role("button", name="session:").click()
    await page.get_by_label("Search the record").fill(needle.upper())
    await expect(rows(page)).to_have_text([re.compile(needle)])
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Export CSV").click()
    table = (await (await download.value).path()).read_text("utf-8-sig")
    assert [needle in str(row) for row in csv.DictReader(table.splitlines())] == [True]


async def test_an_entry_shows_markup_as_text_and_the_browser_checks_its_proof(console, api, stack):
    cashier = api.agent(await deploy_cashiers(api), name=MARKUP)
    await cashier.call("pay", amounts=[7], note=f"{MARKUP} é 😀")
    query = urlencode({"session": cashier.id})
    page = await console.open(f"/activity/sessions?{query}", role="viewer", theme="dark")
    await rows(page).get_by_role("link").click()
    await expect(rows(page).first).to_contain_text("invocation finished")
    await assert_inert(page)
    assert await serious_faults(page) == []

    # The newest entries are those whose paths run along the tree's ragged edge.
    for name in ("invocation finished", "result refund", "call refund"):
        await page.get_by_role("link", name=name).click()
        await expect(page.get_by_text("It is in the record")).to_be_visible()
        await assert_inert(page)
        if name != "call refund":
            await page.go_back()
    await expect(page.get_by_role("region", name="The same call")).to_contain_text("Refunded 7")
    assert await serious_faults(page) == []
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    proof_file = await (await download.value).path()
    stack.cli("record", "verify", proof_file)

    for alter in (
        lambda proof: proof["entry"]["body"]["call"]["args"].update(amount=8),
        lambda proof: proof["path"].reverse(),
    ):
        alter(altered := json.loads(proof_file.read_text()))
        await page.route("**/proof", lambda route, *, body=altered: route.fulfill(json=body))
        await page.reload()
        await expect(page.get_by_text("The proof does not hold")).to_be_visible()


async def test_verify_passes_with_a_kept_checkpoint_and_fails_with_a_strangers_key(console):
    page = await console.open("/activity/verify", role="viewer")
    verify = page.get_by_role("button", name="Verify")
    await verify.click()
    await expect(page.get_by_text("since you gave none")).to_be_visible()
    assert await serious_faults(page) == []

    found = page.get_by_role("region", name="What it found")
    await page.get_by_label("An earlier checkpoint").fill(await found.locator("pre").inner_text())
    await page.get_by_label("A key that you trust").fill(
        await found.locator("dd .mono").inner_text()
    )
    await verify.click()
    await expect(page.get_by_text("checked against your key")).to_be_visible()

    await page.get_by_label("A key that you trust").fill(
        signer_of(secrets.token_hex(32)).public_key
    )
    await verify.click()
    await expect(page.get_by_text("The record does not verify: wrong-key")).to_be_visible()
