"""The dev overlay, in a real cluster."""

import re

import httpx
import pytest

from perdure_cli.app_folder import read_app
from perdure_contracts.names import SHARDS
from tests.k8s import governing, images, mission
from tests.k8s.callers import APP, calling
from tests.k8s.installation import COMPONENT, SECONDS
from tests.support.apps import Remote
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(3 * SECONDS)


@pytest.fixture(scope="module")
def installation(dev):
    return dev


def test_the_parcel_mission_survives_the_forced_deletion_of_every_pod(installation, tmp_path):
    with governing.record_goes_on(installation, installation, tmp_path):
        assert mission.failed_checks(installation, tmp_path) == []


async def test_rules_block_and_hold_and_the_hold_outlives_its_services(installation, tmp_path):
    with governing.record_goes_on(installation, installation, tmp_path):
        agent, key = await governing.hold_a_payment(installation)
        keepers = f"--selector={COMPONENT} in (policy, reviewer, record)"
        installation.kubectl("delete", "pod", keepers, "--force")
        installation.settle()
        assert await governing.approve(installation, agent, key) == "paid 900"
        refused = installation.cli("invoke", agent, "pay", '{"to": "", "amount": -1}')
        assert "That is no payment." in refused

    (decision,) = governing.recorded(installation, agent, "decision")
    assert decision["action"] == "approved"
    calls = [event["call"]["args"] for event in governing.recorded(installation, agent, "call")]
    (held,) = (args for args in calls if args["amount"] == 900)
    assert held["to"].startswith("[REDACTED:email:")


def test_the_console_is_served_and_a_link_signs_in(installation):
    url, _ = installation.address()
    link, _, code = installation.cli("console", "--no-open").strip().partition("#code=")
    with httpx.Client(base_url=url, trust_env=False, timeout=SECONDS) as browser:
        page = browser.get(link).raise_for_status()
        files = re.findall(r'(?:src|href)="([^"]+[.](?:js|css))"', page.text)
        assert {browser.get(page.url.join(file)).status_code for file in files} == {200}
        assert browser.get("/v1/apps").status_code == 401
        browser.post("/auth/sign-in", json={"code": code}, headers={"Origin": url})
        assert browser.get("/v1/apps").status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("perdure-gateway.perdure", 200),
        ("perdure-gateway.perdure.svc.cluster.local", 200),
        ("agents.example.com", 403),
    ],
)
def test_the_gateway_answers_only_to_its_own_names(installation, host, status):
    url, _ = installation.address()
    page = httpx.get(f"{url}/console/", headers={"Host": host}, trust_env=False, timeout=SECONDS)
    assert page.status_code == status


def test_the_redaction_service_says_that_the_image_has_no_models(installation):
    url, token = installation.address()
    headers = {"Authorization": f"Bearer {token}"}
    models = httpx.get(f"{url}/v1/models", headers=headers, trust_env=False, timeout=SECONDS)
    names = models.json()["names"]
    assert (names["state"], "perdure[models]" in names["detail"]) == ("failed", True), names


async def test_executors_scale_to_three_and_back_and_no_caller_sees_an_error(installation):
    def scale(replicas):
        def shared_out():
            owned = installation.metric("executor", "perdure_shards_owned")
            return len(owned) == replicas and sum(owned) == SHARDS and all(owned) and owned

        def all_at_work():
            return all(installation.metric("executor", "perdure_steps_total"))

        installation.scale(replicas, "executor")
        print(f"\nShards of each executor: {until(shared_out, timeout=120)}")
        until(all_at_work, timeout=120)

    # With 32 agents, one executor of three has none about once in 100,000 runs.
    async with calling(installation, clients=16, bare=16) as callers:
        await callers.during(scale, 3)
        await callers.during(scale, 1)


async def test_every_service_is_upgraded_and_no_caller_sees_an_error(installation, node, tmp_path):
    def upgrade():
        old = {pod["metadata"]["uid"] for pod in installation.pods()}
        installation.images["perdure"] = f"{images.PERDURE}-next"
        node.tag(images.PERDURE, installation.images["perdure"])
        installation.apply("dev")
        installation.settle()
        kept = [pod["metadata"] for pod in installation.pods() if pod["metadata"]["uid"] in old]
        assert [pod["name"] for pod in kept] == ["perdure-nats-0", "perdure-postgres-0"]

    with governing.record_goes_on(installation, installation, tmp_path):
        async with calling(installation, clients=8, bare=8) as callers:
            await callers.during(upgrade)


async def test_an_executor_whose_pod_is_deleted_finishes_the_call_in_flight(installation):
    (pod,) = installation.pods("executor")
    async with Remote(*installation.address()) as api:
        await api.deploy(read_app(APP))
        agent = api.agent("load/Counter")
        key = await agent.send("linger")
        await agent.logged("log")
        installation.kubectl("delete", "pod", pod["metadata"]["name"])
        installation.settle()
        assert await agent.result(key) == "finished"


def test_generating_secrets_again_adds_only_what_is_missing(installation):
    before = installation.get("secret", "perdure")["data"]
    assert installation.generate_secrets() == {"added": [], "kept": sorted(before)}

    removal = '{"data": {"nats.crt": null, "nats.key": null}}'
    installation.kubectl("patch", "secret", "perdure", f"--patch={removal}")
    assert installation.generate_secrets()["added"] == ["nats.crt", "nats.key"]
    after = installation.get("secret", "perdure")["data"]
    assert {key for key in before if before[key] != after[key]} == {"nats.crt", "nats.key"}
