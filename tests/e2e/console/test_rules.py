import json
import re

import pytest
from playwright.async_api import expect

from tests.support.apps import Remote
from tests.support.browser import MARKUP, assert_inert, open_console, serious_faults
from tests.support.cashier import deploy_cashiers

pytestmark = [pytest.mark.full, pytest.mark.timeout(400)]

CAP = f"""rules:
  - id: cap
    when: |
      tool.name == "refund"
        && args.amount > 500
    action: block
    reason: {json.dumps(MARKUP)}
"""
VALID = "Valid, and its examples pass"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def denied(revision):
    return f"Denied: {MARKUP} (rules: cap; revision {revision})"


async def test_a_rule_is_backtested_published_enforced_and_rolled_back(new_stack):
    stack = new_stack()
    async with Remote.of(stack) as api, open_console(stack.url, stack.token) as console:
        cashier = api.agent(await deploy_cashiers(api), name=MARKUP)
        await cashier.call("pay", amounts=[20, 900, 40, 501, 500], note=MARKUP)
        # A backtest waits only so long for a record that is behind.
        page = await console.open("/activity")
        await expect(page.get_by_role("link", name="invocation finished")).to_be_visible()
        await page.get_by_role("link", name="Rules", exact=True).click()
        await page.get_by_label("Rule file").fill(CAP)
        await expect(page.get_by_text(VALID)).to_be_visible()

        await button(page, "Run the backtest").click()
        calls = page.get_by_role("table", name="Calls that would change").locator("tbody tr")
        await expect(calls).to_have_text(
            [re.compile(f"{n}.*allow.*block.*cap", re.S) for n in (900, 501)]
        )
        await expect(page.locator(".chart figcaption b")).to_have_text(["2", "0", "0", "3"])
        await assert_inert(page)
        assert await serious_faults(page) == []
        assert await cashier.call("pay", amounts=[900]) == ["Refunded 900. "]

        await button(page, "Publish…").click()
        await expect(page.get_by_role("dialog")).to_contain_text("2 of 5 calls would have changed")
        await page.get_by_label("Note", exact=True).fill(MARKUP)
        await button(page, "Publish").click()
        await expect(page.get_by_text("As in force")).to_be_visible()
        assert await cashier.call("pay", amounts=[900]) == [denied(1)]

        # Someone else publishes under an open draft.
        await page.get_by_label("Rule file").fill(CAP.replace("500", "5000"))
        await expect(page.get_by_text(VALID)).to_be_visible()
        await button(page, "Publish…").click()
        theirs = await page.request.put(f"{stack.url}/v1/rules", data=CAP.replace("500", "5"))
        assert theirs.ok
        await button(page, "Publish").click()
        await expect(page.get_by_role("alert")).to_contain_text("are revision 2")
        await page.reload()
        await expect(page.get_by_text("published revision 2 since you began")).to_be_visible()
        await expect(page.get_by_label("Rule file")).to_have_value(re.compile("> 5000"))
        assert await cashier.call("pay", amounts=[20]) == [denied(2)]

        await page.get_by_role("link", name="History").click()
        await assert_inert(page)
        await page.get_by_role("link", name="Revision 1").click()
        await button(page, "Roll back to this…").click()
        await expect(page.get_by_role("dialog").locator("ins")).to_contain_text("> 500")
        assert await serious_faults(page) == []
        await button(page, "Roll back").click()
        await expect(page.locator("tbody tr").first).to_have_text(re.compile("3.*in force.*to 1"))
        assert await cashier.call("pay", amounts=[20, 900]) == [
            "Refunded 20. ",
            denied(3),
        ]


async def test_faults_are_shown_on_their_lines_and_keep_the_draft_from_publishing(console):
    page = await console.open("/rules", theme="dark")
    editor, faulty = page.get_by_label("Rule file"), page.locator(".rules-lines .faulty")
    await editor.fill(CAP.replace("args.amount", "arg.amount").replace("reason", "raeson"))
    await expect(faulty.locator("b")).to_have_text(["5", "7"])
    await expect(faulty.first).to_contain_text('Did you mean "args"?')
    await expect(button(page, "Publish…")).to_be_disabled()
    await assert_inert(page)
    assert await serious_faults(page) == []

    await page.get_by_role("button", name="Line 7").click()
    await page.keyboard.press("Shift+End")
    await page.keyboard.type("    examples:\n  match: [ls]")
    await editor.fill((await editor.input_value()).replace("arg.", "args."))
    await expect(faulty.locator("b")).to_have_text(["8"])
    await expect(faulty).to_contain_text('should match "ls", and does not')


async def test_the_examples_and_the_starter_rules_are_valid(console):
    page = await console.open("/rules")
    await button(page, "Use the starter rules").click()
    await expect(page.get_by_label("Rule file")).to_have_value(re.compile("wipe-disk"))
    examples = await page.get_by_role("button", name="Add: ").all()
    for example in examples:
        await example.click()
    changes = page.get_by_role("region", name="Changes")
    await expect(changes).to_contain_text(
        re.compile("watch-installs.*wipe-disk|wipe-disk.*watch-in")
    )
    await expect(page.get_by_text(VALID)).to_be_visible()
    assert (await page.get_by_label("Rule file").input_value()).count("\n  - id: ") > len(examples)

    await button(page, "Discard the draft").click()
    await button(page, "Discard").click()
    await expect(page.get_by_text("As in force")).to_be_visible()


async def test_an_operator_only_reads(console):
    page = await console.open("/rules", role="operator")
    await expect(page.get_by_label("Rule file")).not_to_be_editable()
    assert await button(page, "Publish…").count() == 0
