"""Holds, Machines, Alerts and Settings, in a stack of their own, since they change its policy."""

import asyncio

import httpx
import pytest

from perdure_bus import rpc
from perdure_contracts import record_api
from perdure_contracts.base import now
from perdure_contracts.calls import Machine, Session, Tool
from perdure_contracts.machines import ConfigFinding, Fault, Quiet, Report, ShadowTool, WiredClient
from perdure_contracts.proposals import ProposedRule
from perdure_contracts.record import Event
from perdure_contracts.rules import Ask
from perdure_guard.workspace import workspace_of
from tests.support import planted
from tests.support.apps import unique
from tests.support.browser import MARKUP, PHONE, assert_inert, expect, serious_faults, settled
from tests.support.clients import Codex, heard
from tests.support.guards import Laptop
from tests.support.holds import held, hold_a_call
from tests.support.proposals import store_a_proposal
from tests.support.stack import stack_factory
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(400)]

RULES = """
rules:
  - id: big-payments
    when: tool.name == "pay" && args.amount > 500
    action: ask
    reason: Large payments need a second pair of eyes.
    wait: 1h
"""


@pytest.fixture(scope="module")
def stack():
    with stack_factory() as new_stack:
        yield new_stack()


@pytest.fixture(scope="module")
def admin(stack):
    headers = {"Authorization": f"Bearer {stack.token}"}
    with httpx.Client(base_url=stack.url, headers=headers, trust_env=False, timeout=None) as client:
        client.put("/v1/rules", content=RULES).raise_for_status()
        yield client


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def confirm(page, name):
    await button(page.get_by_role("dialog"), name).click()
    await expect(page.get_by_role("dialog")).to_have_count(0)


async def assert_sound(page):
    await settled(page)
    assert await serious_faults(page) == []
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


async def test_a_hold_is_approved_on_a_phone_and_its_agent_goes_on(console, admin, remote, outside):
    await remote.deploy_app("town")
    citizen = remote.agent("town/Citizen")
    script = "await pay(port, 'small', 5)\nreturn await pay(port, 'big', 900)"
    key = await citizen.begin(script, outside.port)
    hold = await held(citizen)

    page = await console.open("/holds", "approver", size=PHONE)
    await page.get_by_role("link", name=citizen.id).click()
    await expect(page.get_by_role("region", name="The call")).to_contain_text("900")
    await expect(page.get_by_role("region", name="Why it is held")).to_contain_text("amount > 500")
    await expect(page.get_by_role("region", name="recent past")).to_contain_text('"what":"small"')
    await expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    await expect(button(page, "Approve")).to_be_enabled()
    await assert_sound(page)
    await page.get_by_label("Note").fill("Checked with Ada.")
    await page.keyboard.press("Enter")
    assert len(outside.effects) == 1
    await button(page, "Approve").click()

    await expect(page.get_by_role("region", name="Decision")).to_contain_text(
        "Approved by approver"
    )
    await citizen.result(key)
    assert len(outside.effects) == 2
    assert admin.get(f"/v1/holds/{hold}").json()["ruling"]["note"] == "Checked with Ada."


async def test_a_held_call_hides_nothing_and_runs_nothing_and_is_denied(console, stack, admin):
    call = {"tool": Tool(name=MARKUP), "session": Session(id=MARKUP), "cwd": MARKUP}
    call |= {"machine": Machine(name=MARKUP)}
    args = {"command": f"ls{chr(10) * 200}rm -r \u202e.", MARKUP: {"inner": MARKUP}}
    hold = hold_a_call(stack, call=call, args=args, asks=[Ask(rule="r", reason=MARKUP)])
    page = await console.open(f"/holds/{hold}", "approver", theme="dark")
    command = page.get_by_role("group", name="Value of command")
    await expect(command).to_have_text("ls200 blank characters rm -r U+202E.")
    await expect(button(page, "Deny")).to_be_enabled()
    await assert_sound(page)
    other = await console.open(f"/holds/{hold}")

    await page.get_by_label("Note").fill(MARKUP)
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")

    for each in (page, other):
        await expect(each.get_by_role("region", name="Decision")).to_contain_text("Denied by")
        await assert_inert(each)
    assert admin.get(f"/v1/holds/{hold}").json()["state"] == "denied"


async def test_a_machine_is_invited_quarantined_and_set_free(console, admin, tmp_path):
    name, secret = unique(), planted.one("github_token").value
    page = await console.open("/settings/enrolment")
    await button(page, "Invite a machine").click()
    await page.get_by_label("Name").fill(name)
    await page.keyboard.press("Enter")
    command = (await page.get_by_role("group", name="Commands").inner_text()).splitlines()[0]

    with Laptop(tmp_path) as laptop:

        async def has_outcome(outcome):
            _, payload = Codex().call("s", "shell", f"echo {unique()}")
            answer = await asyncio.to_thread(laptop.hook, "codex", payload)
            return (heard("codex", answer).outcome == "runs") == (outcome == "runs")

        server = {"command": "npx", "args": ["-y", "hub"], "env": {"HUB_TOKEN": secret}}
        laptop.put(".cursor/mcp.json", {"mcpServers": {MARKUP: server}})
        laptop.verb("install", clients=["gemini"], dry_run=False)
        assert laptop.perdure(*command.split()[1:]).returncode == 0
        assert await has_outcome("runs")

        approver = await console.open("/machines", "approver")
        row = approver.get_by_role("row", name=name)
        await expect(row).to_contain_text("2 config findings")
        await row.click()
        await expect(approver.get_by_role("table", name="Wired clients")).to_contain_text("gemini")
        await expect(approver.get_by_role("table", name="Shadow AI")).to_contain_text("cursor")
        await expect(approver.get_by_role("table", name="Config")).to_contain_text("HUB_TOKEN")
        await assert_inert(approver)
        await button(approver, "Quarantine").click()
        await approver.get_by_label("Note").fill(MARKUP)
        await confirm(approver, "Quarantine")
        await expect(approver.get_by_text("Only an admin can lift this")).to_be_visible()
        await expect(button(approver, "Lift")).to_have_count(0)
        await eventually(lambda: has_outcome("is refused"))

        await page.goto(f"{console.url}/console/machines?tab=containment")
        await assert_inert(page)
        await page.get_by_role("link", name=name).click()
        await button(page, "Lift").click()
        await confirm(page, "Lift")
        await eventually(lambda: has_outcome("runs"))

        await button(page, "Restrict").click()
        await confirm(page, "Restrict")
        await eventually(lambda: has_outcome("is refused"))
        credential = workspace_of(laptop.home).enrolment.credential

    # What a machine says of itself is anybody's text. Its guard has stopped, so this stands.
    report = Report(
        user=MARKUP,
        clients=[WiredClient(name=MARKUP, fault=MARKUP)],
        quiet=[Quiet(client=MARKUP, evidence="transcript", since=MARKUP, tools=3, fix=MARKUP)],
        shadow=[ShadowTool(name=MARKUP, installed=True, running=True, can_be_wired=True)],
        findings=[ConfigFinding(kind="unreadable", client=MARKUP, file=MARKUP, name=MARKUP)],
        faults=[Fault(kind="link", detail=MARKUP)],
    )
    as_guard = {"Authorization": f"Bearer {credential}"}
    admin.put("/v1/guard/report", json=report.model_dump(), headers=as_guard).raise_for_status()
    await page.set_viewport_size(PHONE)
    await expect(page.get_by_text("Inline enforcement quiet")).to_be_visible()
    await assert_inert(page)
    await assert_sound(page)


async def test_a_flag_leads_to_its_evidence_and_its_rule_is_accepted(console, stack, admin, nats):
    async def note(kind, **fields):
        event = Event(kind=kind, at=now(), session="laptop:codex:s", severity="warning", **fields)
        return (
            await rpc.ask(nats, record_api.NOTE, record_api.Note(id=unique(), event=event))
        ).index

    alert = await note("alert", action="tool-changed", text=f"It now reads {MARKUP}")
    flag = await note("flag", text=MARKUP, about=(alert,))
    rule = ProposedRule(id="no-saws", when='tool.name == "saw"', action="block", reason=MARKUP)
    store_a_proposal(stack, "pending", rule=rule, flags=[flag])

    page = await console.open("/alerts", "viewer", size=PHONE)
    await expect(page.get_by_role("link", name="An MCP server changed a tool")).to_be_visible()
    await assert_inert(page)
    await page.get_by_role("link", name="Flags", exact=True).click()
    await page.get_by_role("button", name="Evidence").click()
    await expect(page.get_by_role("list", name="Evidence")).to_contain_text("It now reads")
    await assert_sound(page)
    await page.get_by_role("link", name="Proposed rule", exact=True).click()
    await expect(page.get_by_text("An admin accepts or dismisses it")).to_be_visible()
    await assert_inert(page)
    await assert_sound(page)

    page = await console.open(page.url)
    await button(page, "Accept").click()
    await confirm(page, "Accept")
    await expect(page.get_by_text("Accepted by admin")).to_be_visible()
    assert "no-saws" in [rule["id"] for rule in admin.get("/v1/rules").json()["rules"]]

    await button(page, "Lock down").click()
    await confirm(page, "Lock down")
    await page.goto(f"{console.url}/console/machines?tab=containment")
    await button(row := page.get_by_role("row", name="laptop:codex:s"), "Lift").click()
    await confirm(page, "Lift")
    await expect(row).to_have_count(0)


async def test_settings_are_saved_in_parts_and_a_refusal_loses_nothing(console, admin):
    page = await console.open("/settings")

    async def save(title):
        await button(form := page.get_by_role("form", name=title), "Save").click()
        await expect(button(form, "Undo")).to_have_count(0)

    await page.get_by_label("Default wait").fill("soon")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("is not a duration")
    await expect(page.get_by_label("Default wait")).to_have_value("soon")
    await page.get_by_label("Default wait").fill("90m")
    await page.get_by_label("If nobody decides").select_option("allow")
    await page.get_by_label("Score results").check()
    await page.get_by_label("Seconds that a result may wait").fill("1.5")
    await expect(page.get_by_text("The model is not ready")).to_be_visible()
    admin.patch("/v1/settings", json={"investigations_per_day": 7})
    await save("Held calls")
    await expect(page.get_by_label("Default wait")).to_have_value("1h30m")
    await save("Injection check")
    await page.get_by_label("API", exact=True).select_option("openai")
    await page.get_by_label("Model", exact=True).fill("small")
    await page.get_by_label("URL").fill(url := f"{console.url}/nothing")
    await save("Reviewer agent")
    await page.get_by_label("Read payloads").check()
    await save("Investigators")
    await assert_sound(page)

    wanted = {"wait": 5400, "on_timeout": "allow", "read_payloads": True}
    wanted |= {"injection_score": True, "injection_seconds": 1.5, "investigations_per_day": 7}
    wanted["reviewer"] = {"api": "openai", "url": url, "model": "small", "secret": None}
    saved = admin.get("/v1/settings").json()
    assert {name: saved[name] for name in wanted} == wanted
    await page.get_by_label("API", exact=True).select_option("")
    await save("Reviewer agent")
    assert admin.get("/v1/settings").json()["reviewer"] is None


async def test_a_token_is_shown_once_and_its_role_is_told_what_it_cannot_do(console, admin):
    page, name = await console.open("/settings/tokens"), unique()
    await button(page, "Create a token").click()
    await page.get_by_role("dialog").get_by_label("Name").fill(name)
    await page.keyboard.press("Enter")
    token = await page.get_by_role("group", name="Token", exact=True).inner_text()
    await confirm(page, "Close")
    assert token not in await page.content()

    viewer = await console.open("/settings", role=None)
    await viewer.get_by_label("Token").fill(token)
    await viewer.keyboard.press("Enter")
    await expect(viewer.get_by_label("Default wait")).to_be_disabled()
    await expect(button(viewer, "Save")).to_have_count(0)
    for link, why in (("Tokens", "This is for admins"), ("Holds", "for approvers and admins")):
        await viewer.get_by_role("link", name=link).click()
        await expect(viewer.get_by_text(why)).to_be_visible()

    await button(page, f"Revoke {name}").click()
    await confirm(page, "Revoke")
    assert admin.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401
