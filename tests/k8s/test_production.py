"""The production overlay, on one node: three NATS servers with TLS, and all of confinement."""

import json
import subprocess
import sys

import pytest

from perdure_cli.stack.services import SERVICES
from tests.k8s import governing, mission
from tests.k8s.callers import calling, read_counts
from tests.k8s.installation import SECONDS, Installation, patch
from tests.k8s.overlays import MANIFESTS
from tests.support.stack import PERDURE

pytestmark = pytest.mark.timeout(3 * SECONDS)

_POD = "/spec/template/spec"
_SMALL = {"cpu": "10m", "memory": "256Mi", "ephemeral-storage": "64Mi"}
ON_ONE_NODE = [
    patch({"kind": "StatefulSet", "name": "perdure-nats"}, "remove", f"{_POD}/affinity"),
    patch(
        {"kind": "Deployment|StatefulSet"},
        "replace",
        f"{_POD}/containers/0/resources/requests",
        _SMALL,
    ),
]


@pytest.fixture(scope="module")
def installation(node, dev):
    """It has those keys of `dev` that the manual says a restore needs, and the rest are new."""
    names = ("secrets-key", "webhook-key", "redaction-key", "policy-key", "record-key")
    installation = Installation(node, "perdure-production")
    keys = {name: dev.secret(name) for name in names}
    installation.install("production", patches=ON_ONE_NODE, keys=keys)
    yield installation
    installation.stop()


def ask_nats(installation, path):
    """What each server's monitoring port says."""
    names = (pod["metadata"]["name"] for pod in installation.pods("nats"))
    pods = f"/api/v1/namespaces/{installation.namespace}/pods"
    urls = (f"{pods}/{name}:8222/proxy/{path}" for name in names)
    return [json.loads(installation.kubectl("get", "--raw", url)) for url in urls]


async def test_a_backup_of_dev_is_restored_in_the_new_installation(installation, dev, tmp_path):
    async with calling(dev, clients=4) as callers:
        pass
    held = await governing.hold_a_payment(dev)

    with governing.record_goes_on(dev, installation, tmp_path):
        backup = dev.administer("backup", "-")
        dev.stop()
        installation.scale(0, *SERVICES)
        report = json.loads(installation.administer("restore", "-", "--json", stdin=backup))
        installation.scale(2, *SERVICES)

        assert (report["bytes"], report["warnings"]) == (len(backup), [])
        assert await read_counts(installation, callers.counts) == callers.counts
        assert await governing.approve(installation, *held) == "paid 900"


def test_three_servers_sync_every_write_of_every_stream_and_speak_only_tls(installation):
    settings = ask_nats(installation, "varz")
    assert len(settings) == 3
    for server in settings:
        assert server["jetstream"]["config"]["sync_always"]
        assert server["tls_required"]
        assert server["cluster"]["tls_verify"]
    for server in ask_nats(installation, "jsz?streams=true&config=true"):
        streams = server["account_details"][0]["stream_detail"]
        assert {stream["config"]["num_replicas"] for stream in streams} == {3}


async def test_nats_restarts_a_server_at_a_time_and_no_client_sees_an_error(installation):
    def restart():
        installation.kubectl("rollout", "restart", "statefulset/perdure-nats")
        installation.settle()

    async with calling(installation, clients=8) as callers:
        await callers.during(restart)


def test_the_mission_passes_with_the_namespaces_layer_required(installation, node, tmp_path):
    (pod, *_) = installation.pods("gateway")
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    script = [sys.executable, MANIFESTS / "components" / "namespaces-layer" / "make_profile.py"]
    inspected = node.ctr("containers", "info", container)
    profile = subprocess.check_output(script, input=inspected, text=True)
    node.write("/var/lib/kubelet/seccomp/perdure-executor.json", profile)
    installation.apply("production", ["namespaces-layer"], ON_ONE_NODE)

    assert mission.failed_checks(installation, tmp_path) == []
    logs = installation.kubectl("logs", "deployment/perdure-executor")
    assert "Layers in force: interpreter, kernel, namespaces" in logs


def test_a_short_run_of_chaos_finds_no_violation(installation, tmp_path):
    victims = (*(name for name in SERVICES if name != "redaction"), "postgres", "stream-leader")
    faults = ["freeze-executor", "freeze-record", *(f"kill-{victim}" for victim in victims)]
    options = [f"--faults={len(faults)}", f"--only={','.join(faults)}", f"--evidence={tmp_path}"]
    command = [*PERDURE, "chaos", f"--namespace={installation.namespace}", "--seed=1", *options]
    assert subprocess.run(command).returncode == 0
