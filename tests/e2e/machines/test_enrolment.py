import asyncio
import contextlib
import json
import os
import ssl
from pathlib import Path

import httpx
import pytest

from perdure_contracts.base import SECOND, now
from perdure_contracts.problems import Refusal
from perdure_guard.enrolled import verbs
from perdure_guard.enrolled.folder import Folder
from perdure_guard.home import GuardHome
from perdure_guard.workspace import workspace_of
from tests.e2e.machines.lines import Line
from tests.e2e.record.reading import events
from tests.support import planted
from tests.support.apps import unique
from tests.support.certificates import self_signed
from tests.support.clients import Codex, heard
from tests.support.guards import Laptop
from tests.support.tpm import SoftwareTpm
from tests.support.waiting import eventually, until


def invite(admin, **fields):
    return admin.post("/v1/machines", json={"name": unique()} | fields).json()["token"]


def as_guard(stack, machine):
    headers = {"Authorization": f"Bearer {machine.gate.workspace.enrolment.credential}"}
    return httpx.Client(base_url=stack.url, headers=headers, trust_env=False, timeout=None)


def test_a_machine_enrols_is_listed_with_its_findings_and_leaves(stack, admin, tmp_path):
    name, secret = unique(), planted.one("github_token").value
    token = stack.cli("machines", "invite", name, "--expires", "10m").stdout.strip()
    server = {"command": "npx", "args": ["-y", "hub"], "env": {"HUB_TOKEN": secret}}
    with Laptop(tmp_path) as laptop:
        laptop.put(".cursor/mcp.json", {"mcpServers": {"hub": server}})
        laptop.verb("install", clients=["gemini"], dry_run=False)

        enrolled = laptop.perdure("guard", "enrol", stack.url, token)

        assert f'as "{name}"' in enrolled.stdout, enrolled.stderr
        _, payload = Codex().call("s", "shell", "git push --force")
        assert b"Forced." in laptop.hook("codex", payload).stdout
        until(lambda: admin.get(f"/v1/machines/{name}").json()["report"])
        row = next(row for row in stack.cli("machines", "list").stdout.split("\n") if name in row)
        assert row.split()[:2] + row.split()[3:] == [name, "enrolled", "gemini", "cursor", "2"]
        shown = stack.cli("machines", "show", name).stdout
        assert "HUB_TOKEN" in shown
        assert secret not in shown + admin.get("/v1/record/lines").text
        assert [row[1] for row in laptop.verb("doctor") if "workspace" in row[0]] == ["ok"]

        assert laptop.perdure("guard", "leave").returncode == 0
        assert heard("codex", laptop.hook("codex", payload)).outcome == "runs"
    assert admin.get(f"/v1/machines/{name}").json()["state"] == "left"
    found = admin.get("/v1/record/entries", params={"machine": name}).json()["entries"]
    changes = {(each["event"]["kind"], each["event"].get("action")) for each in found}
    assert changes >= {("token", "created"), ("token", "revoked"), ("key", "revoked")}
    assert [each["event"]["kind"] for each in found].count("call") == 1


async def test_a_token_serves_one_of_the_machines_that_race_for_it(enrol, admin):
    token = invite(admin)
    outcomes = await asyncio.gather(*(enrol(token) for _ in range(3)), return_exceptions=True)
    refused = [each for each in outcomes if isinstance(each, Refusal)]
    assert [("serves only once" in each.detail) for each in refused] == [True, True]
    assert admin.post("/v1/machines", json={"name": token.split(".")[1]}).status_code == 409


async def test_a_token_that_is_expired_revoked_or_wrong_enrols_nothing(
    enrol, admin, stack, tmp_path
):
    expired, revoked, home = invite(admin, expires_in=1e-6), invite(admin), GuardHome(tmp_path)
    admin.delete(f"/v1/machines/{revoked.split('.')[1]}").raise_for_status()
    faults = {
        expired: "has expired",
        revoked: "is revoked",
        invite(admin) + "x": "is wrong",
        stack.token: "not an enrolment token",
    }
    for token, fault in faults.items():
        with pytest.raises(Refusal, match=fault):
            await enrol(token, home=home)
    assert workspace_of(home).describe()["workspace"] is None


async def test_an_enrolment_whose_answer_was_lost_can_be_run_again(enrol, admin, line, tmp_path):
    token, home = invite(admin), GuardHome(tmp_path)
    line.set("deaf")
    with pytest.raises(Refusal, match="cannot be reached"):
        await enrol(token, home=home)
    line.set("whole")
    machine = await enrol(token, home=home)
    assert [event.action for event in await machine.recorded("key")] == ["enrolled"]


async def test_a_gateway_is_trusted_by_its_certificate_and_never_over_plain_http(
    enrol, stack, tmp_path
):
    certificate, key = self_signed(tmp_path, "gateway")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Line(stack.url, tls) as line:
        with pytest.raises(Refusal, match="certificate verify failed"):
            await enrol(url=line.url)
        assert await (await enrol(url=line.url, ca=str(certificate))).refuses("git push --force")
    with pytest.raises(Refusal, match="Plain HTTP"):
        await enrol(url="http://gateway.invalid")


async def test_a_credential_opens_no_route_but_a_guards(enrol, stack):
    with as_guard(stack, await enrol()) as guard:
        paths = guard.get("/openapi.json").json()["paths"]
        others = [path for path in paths if path[:4] == "/v1/" and "/v1/guard/" not in path]
        answers = {guard.request(verb, path).status_code for path in others for verb in paths[path]}
    assert "/v1/holds/{hold}/approve" in others
    assert answers == {401}


async def test_a_machine_speaks_only_for_itself(enrol, machine, stack, admin):
    other, theirs = await enrol(), f"{machine.name}:codex:s"
    await machine.judge("deploy")
    hold = admin.get("/v1/holds").json()["holds"][-1]["id"]
    await machine.seal()
    terms = {"asks": [], "revision": 1, "until": now() + 60 * SECOND, "on_timeout": "allow"}
    own = {
        "source": "hook",
        "machine": {"name": other.name},
        "session": {"id": f"{other.name}:c:s"},
    }
    lies = [{"session": {"id": theirs}}, {"machine": {"name": machine.name}}, {"source": "agent"}]
    with as_guard(stack, other) as guard:
        for session in (theirs, "shop/Clerk/ann"):
            lockdown = {"session": session, "rules": [], "revision": 1, "at": now()}
            assert guard.post("/v1/guard/lockdowns", json=lockdown).status_code == 403
        for lie in lies:
            call = own | lie | {"tool": {"name": "t"}}
            asked = {"call": call, "args": "{}", "terms": terms, "sent_at": now(), "waiter": "w"}
            assert guard.post("/v1/guard/holds", json=asked).status_code == 403
        assert guard.delete(f"/v1/guard/holds/{hold}").status_code == 404
        lines = machine.gate.workspace.spool.run_from(1)
        assert guard.post("/v1/guard/entries", json={"lines": lines}).status_code == 403
        order = {"scope": "session", "name": theirs, "measure": "restrict"}
        await machine.govern("POST", "/v1/containment", json=order)
        assert machine.name not in guard.get("/v1/guard/policy").text
    source = machine.gate.workspace.spool.log.state.enrolment().model_dump()
    joining = {"credential_sha256": "0" * 64, "enrol": source}
    bearer = {"Authorization": f"Bearer {invite(admin)}"}
    assert admin.post("/v1/guard/enrolment", json=joining, headers=bearer).status_code == 422


async def test_a_revoked_machine_is_shut_out_keeps_its_rules_and_can_enrol_anew(
    enrol, admin, remote
):
    machine = await enrol()
    admin.delete(f"/v1/machines/{machine.name}").raise_for_status()
    async with machine.running():
        await eventually(lambda: "revoked" in machine.faults().get("link", {}).get("detail", ""))
        assert await machine.refuses("git push --force")
    with pytest.raises(Refusal, match="--force"):
        await asyncio.to_thread(verbs.leave, machine.home)
    left = await asyncio.to_thread(verbs.leave, machine.home, force=True)
    assert "git push --force" in next(Path(left["kept_in"]).glob("spool/*.jsonl")).read_text()

    await enrol(invite(admin, name=machine.name), home=machine.home)

    changes = await events(remote, machine=machine.name, kind="key")
    assert [event.action for event in changes] == ["enrolled", "revoked", "enrolled"]
    assert await machine.commands() == []


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.full)])
def tpm(request):
    """Before `enrol` moves HOME, in which its programs are cached."""
    with SoftwareTpm() if request.param else contextlib.nullcontext() as chip:
        yield chip and {"PATH": os.environ["PATH"]} | chip.env


async def test_a_key_is_rotated_offline_and_the_record_still_verifies(
    tpm, enrol, stack, admin, monkeypatch
):
    for name, value in (tpm or {}).items():
        monkeypatch.setenv(name, value)
    machine = await enrol()
    await machine.judge("echo before")
    await machine.gate.inbox.flush()
    key = await asyncio.to_thread(verbs.rotate_key, machine.home, bool(tpm))
    async with machine.running():
        await machine.judge("echo after")

        async def both():
            return await machine.commands() == ["echo before", "echo after"]

        await eventually(both)
    assert admin.get("/v1/record/keys").json()["sources"][machine.view()["log"]]["key"] == key
    assert key.startswith("p256:") == bool(tpm)
    assert json.loads(stack.cli("record", "verify", "--json").stdout)["verified"]
    assert not Folder(machine.home).next_key.exists()


async def test_machines_come_in_pages_and_a_bad_name_is_refused(admin):
    names = {invite(admin).split(".")[1] for _ in range(3)}
    listed, cursor = [], ""
    while cursor is not None:
        page = admin.get("/v1/machines", params={"limit": 2, "cursor": cursor}).json()
        listed, cursor = listed + [each["name"] for each in page["machines"]], page["cursor"]
    assert listed == sorted(set(listed))
    assert names <= set(listed)
    for name in ("a.b", "*", "a:b", ""):
        assert admin.post("/v1/machines", json={"name": name}).status_code == 422
    assert admin.get("/v1/machines/%3E").status_code == 422
