"""The dev overlay, in a real cluster."""

import pytest

from perdure_cli.app_folder import read_app
from perdure_contracts.names import SHARDS
from tests.k8s import mission
from tests.k8s.callers import APP, calling
from tests.k8s.installation import SECONDS
from tests.support.apps import Remote
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(3 * SECONDS)


@pytest.fixture(scope="module")
def installation(dev):
    return dev


def test_the_parcel_mission_survives_the_forced_deletion_of_every_pod(installation, tmp_path):
    assert mission.failed_checks(installation, tmp_path) == []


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


async def test_every_service_restarts_and_no_caller_sees_an_error(installation):
    def restart():
        old = {pod["metadata"]["uid"] for pod in installation.pods()}
        installation.kubectl("rollout", "restart", "deployment")
        installation.settle()
        kept = [pod["metadata"] for pod in installation.pods() if pod["metadata"]["uid"] in old]
        assert [pod["name"] for pod in kept] == ["perdure-nats-0", "perdure-postgres-0"]

    async with calling(installation, clients=8, bare=8) as callers:
        await callers.during(restart)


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
