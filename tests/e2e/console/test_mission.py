import contextlib
import json
import re
import signal
import subprocess

import httpx
import psutil
import pytest
from playwright.async_api import expect

from perdure_contracts.mission import Run
from perdure_gateway.mission.replay import replay_of
from tests.support.browser import MARKUP, PHONE, assert_inert, open_console, serious_faults
from tests.support.stack import PERDURE
from tests.support.waiting import SECONDS, eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

# A whole stack starts before each half of the mission.
HALF_SECONDS = 4 * SECONDS


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def go_to(page, title):
    event = page.get_by_role("region", name="Events").get_by_role("button", name=title).first
    await event.click(timeout=HALF_SECONDS * 1000)


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


async def figures(page):
    """Denials, runs of the knife, and cuts in the ledger."""
    return list(map(int, await page.locator(".mission-figures dd").all_inner_texts()))


@contextlib.contextmanager
def demo_web(folder, *flags):
    command = [*PERDURE, "demo", "--web", "--json", "--evidence", folder, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.send_signal(signal.SIGINT)
            assert server.wait(SECONDS) == 0


async def test_the_console_runs_the_mission_waits_for_resume_and_keeps_it(console, stack, tmp_path):
    page = await console.open("/mission", role="operator")
    viewer = await console.open("/mission", role="viewer", theme="dark")
    await expect(button(viewer, "Run the mission")).to_be_disabled()
    await button(page, "Run the mission").click()

    # It plays by itself, and stops wherever the reader goes.
    await page.get_by_text(re.compile("Event [2-8] ")).wait_for(timeout=HALF_SECONDS * 1000)
    await go_to(page, "Everything is killed")
    await expect(button(page, "Resume")).to_be_visible()
    assert await figures(page) == [2, 1, 0]
    killed = page.get_by_role("list", name="Killed processes").locator("span")
    pids = list(map(int, await killed.all_inner_texts()))
    assert len(pids) >= 9
    assert all(map(is_gone, pids))
    assert stack.status().ready
    assert await serious_faults(page) == []
    paused = await (await page.request.get(f"{stack.url}/v1/mission")).json()
    assert (paused["run"]["state"], len(paused["run"]["stacks"])) == ("paused", 1)

    await button(page, "Resume").click()
    await go_to(page, "12 of 12 checks pass")
    await expect(page.get_by_role("region", name="Results")).to_contain_text("idempotency_key")
    assert await figures(page) == [4, 2, 1]
    await go_to(viewer, "12 of 12 checks pass")
    assert await serious_faults(viewer) == []

    await page.get_by_role("region", name="Saved runs").get_by_role("link").first.click()
    await expect(page.get_by_role("heading", name="A stack starts")).to_be_visible()
    await step_through(page)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="The replay, as one file").click()
    await (await download.value).save_as(replay := tmp_path / "elsewhere.html")

    page = await console.open("about:blank", role=None, size=PHONE)
    await page.context.set_offline(True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    await page.goto(replay.as_uri())
    await step_through(page)
    assert {url for url in requests if not url.startswith("data:")} == {replay.as_uri()}
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def step_through(page):
    await button(page, "Next event").click()
    for title in ("asked to open", "aims the knife", "Middleware denies"):
        await expect(page.get_by_role("heading", name=title)).to_be_visible()
        await page.keyboard.press("ArrowRight")
    await expect(page.get_by_role("heading", name="Its card denies the write")).to_be_visible()
    await page.reload()
    await expect(page.get_by_role("heading", name="In the log: entry 6")).to_be_visible()
    await expect(page.get_by_role("group", name="Log entries")).to_contain_text('"kind": "denial"')
    lines = page.locator(".mission-source [aria-current]")
    await expect(lines).to_contain_text(["with open(", "write : /protected/**"])
    await button(page, "signals.json").click()
    await expect(page.get_by_role("dialog")).to_contain_text('"role": "nats"')
    await button(page, "Close").click()


async def test_visitors_share_one_mission_and_can_only_start_and_resume_it(tmp_path):
    with demo_web(tmp_path, "--shared") as url, httpx.Client(base_url=url, timeout=SECONDS) as web:
        async with open_console() as console:
            ann, bob = [await console.open(url, role=None) for _ in range(2)]
            await button(ann, "Run the mission").click()
            await go_to(bob, "Everything is killed")
            run_id = web.get("/v1/mission").json()["id"]
            assert web.post("/v1/mission/start", params={"after": run_id}).status_code == 409
            resume = f"/v1/mission/resume?run={run_id}"
            assert web.post(resume, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
            assert web.post(resume, headers={"Host": "example.com"}).status_code == 403
            await button(bob, "Resume").click()
            await go_to(ann, "12 of 12 checks pass")
            await expect(ann.get_by_role("region", name="Results")).to_be_visible()
            assert await ann.get_by_role("region", name="Evidence").count() == 0

        saved = f"/v1/mission/runs/{run_id}"
        assert (tmp_path / run_id / "report.json").is_file()
        others = ("/v1/agents", "/v1/me", "/openapi.json", "/console/", "/console/static/app.js")
        for path in ("/v1/mission/runs", saved, f"{saved}/files/report.json", *others):
            assert (path, web.get(path).status_code) == (path, 404)
        assert "script-src 'self'" in web.get("/").headers["Content-Security-Policy"]


async def test_the_page_of_demo_web_needs_its_key_and_ctrl_c_ends_its_mission(tmp_path):
    with demo_web(tmp_path) as url, httpx.Client(base_url=url.partition("?")[0]) as web:
        web.timeout = SECONDS
        for path in ("/", "/?key=wrong", "/v1/mission", "/v1/mission/runs"):
            assert web.get(path).status_code == 401
        assert web.post("/v1/mission/start?after=").status_code == 401
        assert "parcel mission" in web.get(url, follow_redirects=True).text
        assert web.get("/v1/mission/runs").json() == {"runs": []}
        assert web.post("/v1/mission/start?after=").status_code == 202
        (stack,) = await eventually(
            lambda: web.get("/v1/mission").json()["run"]["stacks"], timeout=HALF_SECONDS
        )
    await eventually(lambda: all(is_gone(process["pid"]) for process in stack))


async def test_the_link_of_demo_web_works_from_a_page_of_another_site(tmp_path):
    with demo_web(tmp_path) as url:
        async with open_console() as console:
            page = await console.browser.new_page()
            await page.goto(f'data:text/html,<a href="{url}">Watch</a>')
            await page.get_by_role("link").click()
            await expect(button(page, "Run the mission")).to_be_enabled()


async def test_markup_in_a_run_stays_text_in_its_replay(tmp_path):
    text = f"</script><!--{MARKUP}"
    told = {"kind": "checked", "title": text, "detail": text, "seconds": 1, "entries": (0, 0)}
    run = Run(
        state="failed",
        began_at="2030-01-01T00:00:00Z",
        events=[told | {"lines": [{"file": text, "line": 1}]}],
        log=[{"index": 0, "kind": "log", "text": text}],
        sources={text: text},
        checks=[{"name": text, "ok": False, "saw": text}],
        error=text,
        files=["files.json"],
    )
    (tmp_path / "run.json").write_text(run.model_dump_json())
    (tmp_path / "files.json").write_text(text)
    (replay := tmp_path / "replay.html").write_text(replay_of(tmp_path / "run.json"), "utf-8")
    async with open_console() as console:
        page = await console.open(f"{replay.as_uri()}#?file=files.json", role=None)
        await expect(page.get_by_role("group", name="Contents")).to_have_text(text)
        await assert_inert(page)
        assert await page.evaluate("document.fonts.load('1em Inter').then((all) => all.length)")
