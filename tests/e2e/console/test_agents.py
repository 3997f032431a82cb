import json
import re

import pytest
from playwright.async_api import expect

from perdure_contracts import limits
from tests.e2e.console.shopping import approve_and_kill, hold_a_refund, page_of
from tests.support.apps import Remote, unique
from tests.support.browser import MARKUP, assert_inert, open_console, serious_faults
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(400)]


@pytest.fixture
async def agent(remote):
    await remote.deploy_app("shop")
    return remote.agent("shop/Returns")


async def confirm(page, button, action=None):
    await page.get_by_role("button", name=button, exact=True).click()
    await (
        page.get_by_role("dialog").get_by_role("button", name=action or button, exact=True).click()
    )
    await expect(page.get_by_role("dialog")).to_have_count(0)


async def test_a_hold_a_crash_and_the_move_appear_as_they_happen(new_stack, outside):
    stack = new_stack()
    async with Remote.of(stack) as remote, open_console(stack.url, stack.token) as console:
        page = await console.open("/agents")
        await expect(page.get_by_text("No agents yet")).to_be_visible()
        await remote.deploy_app("shop")
        agent = remote.agent("shop/Returns", "ada")
        await agent.call("note", text="First.")
        key, hold = await hold_a_refund(agent, outside)
        await page.get_by_role("link", name="Returns/ada").click()

        def row(name):
            return page.get_by_role("button", name=re.compile(f"^{name}"))

        await expect(row("refund")).to_contain_text(re.compile("ask: big-refunds.*held"))
        await expect(page.get_by_role("link", name=f"Decide the hold {hold}")).to_be_visible()
        await expect(row("book_pickup")).to_contain_text("2 attempts")
        await expect(row("close_account")).to_contain_text("denied")

        killed = await approve_and_kill(stack, agent, outside, hold)
        outside.release()
        await agent.result(key)
        heir = (await remote.show_agent(agent.id))["executor"]
        await expect(row("Executor lost")).to_contain_text(f"during refund{heir} took over")
        await expect(row("refund")).to_contain_text(re.compile("approved by admin.*2 attemptsok"))
        await expect(row("refund").locator(".span-cut")).to_have_count(1)
        await expect(page.locator(".milestone span")).to_have_text(["Snapshot", f"Moved to {heir}"])

        await row("refund").click()
        await page.reload()
        steps = page.locator(".call-entries")
        await expect(steps).to_contain_text(re.compile("Start.*Verdict.*Held.*Ruling.*End", re.S))
        await expect(steps).to_contain_text("Refunded 900 for B-52.")
        for theme in ("light", "dark"):
            await page.emulate_media(color_scheme=theme)
            assert await serious_faults(page) == []

        await page.get_by_role("link", name="Cluster").click()
        executors = page.get_by_role("table", name="Executors").get_by_role("row")
        await expect(executors.filter(has_text=killed)).to_contain_text("lost0")
        await expect(executors.filter(has_text=heir)).to_contain_text("ready256")
        await page.get_by_role("link", name="record", exact=True).click()
        await expect(page.get_by_role("table", name="Replicas")).to_contain_text("ready")

        async def reads_out_the_newest_value():
            chart = page.get_by_role("region", name="Memory", exact=True)
            await chart.get_by_role("img").press("End")
            legend = await chart.locator("figcaption").text_content()
            return re.fullmatch(r"record-\w+ \d+ MiB\d\d:\d\d:\d\d", legend)

        await eventually(reads_out_the_newest_value)


async def test_the_form_invokes_a_new_agent_with_just_what_was_typed(console, agent):
    page = await console.open("/agents", "operator")
    await page.get_by_role("button", name="New agent").click()
    await page.get_by_role("dialog").get_by_label("Type").select_option("shop/Returns")
    await page.get_by_label("Name", exact=True).fill(agent.id.split("/")[2])
    await page.keyboard.press("Enter")
    await page.get_by_label("Method", exact=True).select_option("deliver")
    invoke = page.get_by_role("button", name="Invoke")

    await page.get_by_label("parcels").fill("1.5")
    await page.get_by_label("town").fill('"Porto"')
    await page.get_by_label("tags").fill("fragile")
    await invoke.click()
    await expect(page.get_by_label("parcels")).to_be_focused()
    await expect(page.get_by_label("parcels")).to_have_accessible_description(re.compile("whole"))
    await expect(page.get_by_label("tags")).to_have_accessible_description(re.compile("not JSON"))

    await page.get_by_label("parcels").fill(str(2**63 + 1))
    await page.get_by_label("tags").fill('["fragile"]')
    await page.get_by_label("insured").select_option("true")
    await invoke.click()
    await expect(page.get_by_role("link", name="See it on the timeline")).to_be_visible()
    [finish] = await agent.logged("finish")
    assert finish["result"] == {
        "parcels": 2**63 + 1,
        "to": {"town": '"Porto"', "floor": None},
        "speed": "post",
        "insured": True,
        "tags": ["fragile"],
    }

    await page.get_by_role("button", name="Write JSON").click()
    await page.get_by_label("Arguments, as one").fill('{"parcels": 1}')
    await invoke.click()
    await expect(page.get_by_role("alert")).to_contain_text("to")
    await page.get_by_role("link", name="Timeline", exact=True).click()
    result = page.get_by_role("group", name="Result")
    await expect(result).to_contain_text(str(2**63 + 1))
    assert json.loads(await result.inner_text()) == finish["result"]


async def test_an_operator_cancels_interrupts_resumes_updates_and_forks(console, remote):
    code = """
        import perdure

        @perdure.agent
        class Sitter:
            async def wait(self) -> str:
                return await perdure.promise("word", str)
    """
    app = await remote.deploy_code(code)
    agent = remote.agent(f"{app}/Sitter")
    await agent.send("wait")
    page = await console.open(page_of(agent), "operator")
    await expect(page.get_by_text("It waits for a promise")).to_be_visible()

    await confirm(page, "Interrupt")
    assert await agent.status() == "interrupted"
    await confirm(page, "Resume")
    await confirm(page, "Cancel", "Cancel it")
    assert [entry["outcome"] for entry in await agent.logged("finish")] == ["cancelled"]

    await remote.deploy_code(f"{code}\n            async def added(self) -> None: ...\n", app=app)
    await page.get_by_role("link", name="Invoke", exact=True).click()
    methods = page.get_by_label("Method", exact=True).locator("option")
    await expect(methods).to_have_text(["wait"])
    await page.get_by_role("button", name="Update").click()
    await page.get_by_role("button", name="Try it").click()
    await expect(page.get_by_text("It can move to")).to_be_visible()
    assert await agent.log("update") == []
    await page.get_by_role("dialog").get_by_role("button", name="Update").click()
    await expect(methods).to_have_count(2)

    await page.get_by_role("button", name="Fork").click()
    await page.get_by_label("Name of the copy").fill("..")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("cannot name")
    await page.get_by_label("Name of the copy").fill("a/b %41?#")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("a/b %41?#")
    await expect(page.locator(".milestone")).to_contain_text("Forked")


async def test_markup_in_names_arguments_results_lines_and_files_stays_text(console, agent):
    mark = unique()
    agent = agent.api.agent("shop/Returns", f"{MARKUP}{mark}")
    await agent.call("note", key=MARKUP, text=f"{MARKUP}\u202e", file="<b id=planted>.html")
    page = await console.open(f"/agents?name={mark}")
    await assert_inert(page)

    await page.get_by_role("link", name=mark).click()
    await page.get_by_role("button", name=re.compile("^email")).click()
    shown = f"{MARKUP}U+202E"
    for name in ("Arguments", "Result"):
        value = page.locator(".call-entries").get_by_role("group", name=name)
        await expect(value).to_contain_text(shown.replace('"', '\\"'))
    await assert_inert(page)

    await page.get_by_role("link", name="Logs").click()
    await expect(page.get_by_role("table", name="Lines")).to_contain_text(shown)
    await assert_inert(page)

    await page.get_by_role("link", name="Files").click()
    await page.get_by_role("link", name="<b id=planted>.html").click()
    await expect(page.get_by_role("group", name="Content")).to_have_text(shown)
    await assert_inert(page)

    await page.get_by_role("link", name="Entries").click()
    await page.get_by_label("Kind").select_option("end")
    await expect(page.locator("tbody .badge")).to_have_text(["end"])
    await page.locator(".row-link").click()
    await expect(page.get_by_role("dialog")).to_contain_text("<script>alert(2)</script>")
    await assert_inert(page)


async def test_agents_and_calls_come_in_pages_that_have_urls(console, agent):
    rows, mark = limits.TIMELINE_ROWS, unique()
    await agent.call("chatter", calls=rows + 1)
    for number in range(51):
        other = agent.api.agent("shop/Returns", f"{mark}-{number:02}")
        await other.call("chatter", calls=0)
    await agent.api.interrupt(other.id)

    page = await console.open("/agents", "viewer")
    names = page.locator(".row-link")
    await page.get_by_label("Search by name").fill(mark)
    await expect(names).to_have_text([f"Returns/{mark}-{number:02}" for number in range(50)])
    await page.get_by_role("button", name="Next").click()
    await page.reload()
    await expect(names).to_have_text([f"Returns/{mark}-50"])
    await page.get_by_role("button", name="Previous").click()
    await expect(names).to_have_count(50)
    await page.get_by_label("Status").select_option("interrupted")
    await expect(names).to_have_count(1)

    await names.click()
    await expect(page.get_by_role("link", name="chatter")).to_be_visible()
    await expect(page.get_by_text("Its calls are for operators")).to_be_visible()
    await expect(page.get_by_role("button", name="Resume")).to_have_count(0)

    page = await console.open(page_of(agent))
    calls = page.locator("button.lane")
    await expect(calls).to_have_count(rows)
    await page.get_by_role("button", name="Later").click()
    await expect(calls).to_have_text([re.compile(f"Number {rows}")])


async def test_a_request_whose_answer_was_lost_is_not_a_second_invocation(console, agent):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    page = await console.open(f"{page_of(agent, 'invoke')}?method=note")
    await page.route("**/invoke/note", lose_the_answer, times=1)
    await page.get_by_label("text").fill("Once.")
    await page.get_by_role("button", name="Invoke").click()
    await expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")
    await agent.logged("finish")
    await page.get_by_role("button", name="Invoke").click()
    await expect(page.get_by_role("link", name="See it on the timeline")).to_be_visible()
    assert len(await agent.log("invoke")) == 1
