import re

import pytest
from playwright.async_api import expect

from tests.e2e.console.shopping import page_of
from tests.support.apps import unique
from tests.support.browser import DESKTOP, PHONE, serious_faults, settled
from tests.support.holds import hold_a_call
from tests.support.proposals import store_a_proposal
from tests.support.stack import stack_factory
from tests.support.waiting import eventually

pytestmark = pytest.mark.full

TABLE = """async () => {
    const { ROUTES, SECTIONS } = await import("/console/static/routes.js");
    return [ROUTES, SECTIONS].map((table) => table.map((one) => one.path));
}"""
GO = """async (path) => {
    (await import("/console/static/router.js")).navigate(`/console${path}`);
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""
LINKS = "links => links.map((link) => link.getAttribute('href').slice('/console'.length))"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def stack():
    """Not the shared one, where the pages would show whatever other tests had left."""
    with stack_factory() as new_stack:
        yield new_stack()


def example_of(route, links):
    pattern = re.sub(r":\w+", "[^/?]+", route)
    found = [link for link in links if re.fullmatch(pattern, link)] if ":" in route else [route]
    assert found, f"Nothing links to {route}. Give the test an example of it."
    return found[0]


async def faults_of(page):
    await settled(page)
    faults = await serious_faults(page)
    await page.emulate_media(color_scheme="dark")
    faults += await serious_faults(page, only="color-contrast")
    await page.emulate_media(color_scheme="light")
    await page.set_viewport_size(PHONE)
    try:
        await eventually(lambda: page.evaluate(FITS))  # A chart is drawn again to its new width.
    except AssertionError:
        faults.append("It is wider than a phone.")
    await page.set_viewport_size(DESKTOP)
    return faults


@pytest.mark.timeout(600)
async def test_every_view_passes_axe_in_both_themes_and_fits_a_phone(console, stack, remote):
    await remote.deploy_app("shop")
    agent, machine = remote.agent("shop/Returns"), unique()
    await agent.call("note", text="A line. " * 50)
    page = await console.open("/agents")
    await page.request.post(f"{stack.url}/v1/machines", data={"name": machine})
    routes, sections = await page.evaluate(TABLE)
    assert set(sections) <= set(routes)

    # A view with names in its path is found here, or by a link from a view before it.
    links = [
        page_of(agent),
        f"/holds/{hold_a_call(stack)}",
        f"/machines/{machine}",
        f"/alerts/proposals/{store_a_proposal(stack, 'pending')}",
        "/activity/0",
        "/rules/history/0",
    ]
    faults = {}
    for route in [*routes, "/nowhere"]:
        await page.evaluate(GO, example_of(route, [one for one in links if one not in routes]))
        faults[route] = await faults_of(page)
        links += await page.locator("a[href^='/console/']").evaluate_all(LINKS)
    assert {route: found for route, found in faults.items() if found} == {}


async def test_the_keyboard_alone_finds_an_agent_opens_a_call_and_leaves_a_dialog(console, remote):
    async def tab_to(target):
        await expect(target).to_be_visible()
        for _ in range(40):
            await page.keyboard.press("Tab")
            if await target.evaluate("one => one.matches(':focus-visible')"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    await remote.deploy_app("shop")
    agent = remote.agent("shop/Returns", name := unique())
    await agent.call("note", text="Hello.")
    page = await console.open("/")
    await settled(page)
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the page")).to_be_focused()
    await page.keyboard.press("Enter")
    await tab_to(page.get_by_label("Search by name"))
    await page.keyboard.type(f"{name}\n")
    await expect(page.locator(".row-link")).to_have_text([f"Returns/{name}"])
    await tab_to(page.locator(".row-link"))
    await page.keyboard.press("Enter")
    await expect(page).to_have_title(f"{name} · perdure")
    await expect(page.get_by_role("main")).to_be_focused()

    await tab_to(fork := page.get_by_role("button", name="Fork"))
    await page.keyboard.press("Space")
    await expect(page.get_by_label("Name of the copy")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(fork).to_be_focused()
    await tab_to(page.get_by_role("button", name=re.compile("^email")))
    await page.keyboard.press("Enter")
    await expect(page.locator(".call-entries")).to_contain_text("Hello.")


async def test_a_phone_has_a_menu_with_the_sections_and_a_theme_that_lasts(console):
    page = await console.open("/agents", size=PHONE, theme="light")
    body, cluster = page.locator("body"), page.get_by_role("link", name="Cluster")
    await settled(page)
    light = await body.evaluate("one => getComputedStyle(one).backgroundColor")
    await expect(cluster).to_be_hidden()

    await page.get_by_role("button", name="Menu").click()
    await page.get_by_role("button", name="Use the dark theme").click()
    await cluster.click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Cluster")
    await expect(cluster).to_be_hidden()
    await page.reload()
    await settled(page)
    await expect(body).not_to_have_css("background-color", light)
