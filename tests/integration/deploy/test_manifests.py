"""The manifests, as the real kustomize renders them."""

import functools
import importlib
import ipaddress
import json

import kubernetes_validate
import pytest
import yaml

from perdure_bus.settings import ServiceSettings
from perdure_cli.kubernetes.certificates import NATS_NAMES
from perdure_cli.kubernetes.secret import missing
from perdure_cli.stack.services import SERVICES
from tests.k8s.installation import COMPONENT
from tests.k8s.overlays import MANIFESTS, render

pytestmark = pytest.mark.full

OLDEST_KUBERNETES = "1.30"
VARIANTS = {
    "dev": ("dev", []),
    "production": ("production", []),
    "everything": ("production", sorted(path.name for path in MANIFESTS.glob("components/*"))),
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@functools.cache
def documents(variant):
    return list(yaml.safe_load_all(render(*VARIANTS[variant], namespace="elsewhere")))


def of_kind(variant, *kinds):
    return [each for each in documents(variant) if each["kind"] in kinds]


def workloads(variant):
    found = of_kind(variant, "Deployment", "StatefulSet")
    return {each["metadata"]["labels"][COMPONENT]: each["spec"] for each in found}


def pod(variant, component):
    return workloads(variant)[component]["template"]["spec"]


def container(variant, component):
    (only,) = pod(variant, component)["containers"]
    return only


def config_map(variant, name):
    (found,) = (m for m in of_kind(variant, "ConfigMap") if m["metadata"]["name"] == name)
    return found["data"]


def environment(variant, component):
    main = container(variant, component)
    shared = config_map(variant, main["envFrom"][0]["configMapRef"]["name"])
    return shared | {each["name"]: each.get("value") for each in main["env"]}


def secret_keys(variant, component):
    """Those of the Secret "perdure" that a pod is given."""
    main = container(variant, component)
    assert all("secretRef" not in source for source in main.get("envFrom", ()))
    references = [each.get("valueFrom", {}).get("secretKeyRef", {}) for each in main["env"]]
    volumes = [each["secret"] for each in pod(variant, component)["volumes"] if "secret" in each]
    needed = [each for each in references if not each.get("optional")]
    keys = {each["key"] for each in needed if each.get("name") == "perdure"}
    return keys | {item["key"] for volume in volumes for item in volume["items"]}


def selected(variant, selector):
    assert selector.keys() == {"matchLabels"}
    return {
        component
        for component, spec in workloads(variant).items()
        if spec["template"]["metadata"]["labels"].items() >= selector["matchLabels"].items()
    }


def test_every_object_fits_the_schemas_of_the_oldest_kubernetes_that_we_support():
    distinct = {json.dumps(each): each for variant in VARIANTS for each in documents(variant)}
    for document in distinct.values():
        if document["apiVersion"] != "monitoring.coreos.com/v1":
            kubernetes_validate.validate(document, OLDEST_KUBERNETES, strict=True)


@every_variant
def test_every_pod_keeps_to_the_restricted_standard_and_gets_no_token(variant):
    (namespace,) = of_kind(variant, "Namespace")
    assert namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    for component in workloads(variant):
        spec = pod(variant, component)
        assert not spec.keys() & {"hostNetwork", "hostPID", "hostIPC", "initContainers"}
        assert spec["automountServiceAccountToken"] is spec["enableServiceLinks"] is False
        assert spec["securityContext"]["runAsNonRoot"] is True
        assert spec["securityContext"]["runAsUser"] > 0
        assert spec["securityContext"]["seccompProfile"]["type"] in ("RuntimeDefault", "Localhost")
        assert all(v.keys() <= {"name", "configMap", "emptyDir", "secret"} for v in spec["volumes"])
        assert container(variant, component)["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        }
    assert "kernel" in environment(variant, "executor")["PERDURE_LAYERS_REQUIRED"].split(",")


@every_variant
def test_every_server_has_probes_requests_and_a_spread(variant):
    for component in workloads(variant).keys() - {"admin"}:
        main = container(variant, component)
        assert main.keys() >= {"startupProbe", "readinessProbe", "livenessProbe"}
        assert main["resources"]["requests"].keys() >= {"cpu", "memory"}
        assert "memory" in main["resources"]["limits"]
        spread = pod(variant, component)["topologySpreadConstraints"]
        keys = {each["topologyKey"] for each in spread if COMPONENT in each["matchLabelKeys"]}
        assert keys == {"kubernetes.io/hostname", "topology.kubernetes.io/zone"}


@every_variant
def test_nats_and_each_service_lose_one_pod_at_a_time(variant):
    budgets = [each["spec"] for each in of_kind(variant, "PodDisruptionBudget")]
    covered = sorted(name for each in budgets for name in selected(variant, each["selector"]))
    assert covered == sorted([*SERVICES, "nats"])
    assert {each["maxUnavailable"] for each in budgets} == {1}
    for name in SERVICES:
        assert workloads(variant)[name]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0


@every_variant
@pytest.mark.parametrize("service", SERVICES)
def test_a_service_is_given_the_settings_that_it_needs_and_no_others(variant, service):
    names = vars(importlib.import_module(f"perdure_{service}.app")).values()
    types = (each for each in names if isinstance(each, type) and each is not ServiceSettings)
    (settings,) = (each for each in types if issubclass(each, ServiceSettings))
    fields = {f"PERDURE_{name.upper()}": field for name, field in settings.model_fields.items()}
    required = {name for name, field in fields.items() if field.is_required()}
    assert required <= environment(variant, service).keys()
    assert {each["name"] for each in container(variant, service)["env"]} <= fields.keys()


@every_variant
def test_no_secret_is_rendered_and_each_goes_only_to_those_who_need_it(variant):
    assert of_kind(variant, "Secret") == []
    holders = {key: set() for key in missing({})}
    for component in workloads(variant):
        for key in secret_keys(variant, component):
            holders[key].add(component)
    for user in (*SERVICES, "admin"):
        assert holders[f"nats-password-{user}"] == {user, "nats"}
    assert holders["admin-token"] == {"gateway"}
    assert holders["secrets-key"] == {"executor", "record", "admin"}
    assert holders["record-key"] == {"record", "admin"}
    assert holders["policy-key"] == {"policy", "admin"}
    assert holders["redaction-key"] == {*SERVICES, "admin"}
    assert holders["nats.key"] <= {"nats"}
    assert holders["postgres-password"] <= {"postgres"}
    assert not holders["database-url"] & {"executor", "gateway"}
    assert holders["ca.key"] == set()


def admits(variant, direction, component, peer, port):
    """Whether the policies let `peer`, a component or an address, through at `component`'s end."""

    def matches(other):
        if isinstance(peer, str):
            return "podSelector" in other and peer in selected(variant, other["podSelector"])
        block = other.get("ipBlock")
        within = lambda cidr: peer in ipaddress.ip_network(cidr)  # noqa: E731
        return block and within(block["cidr"]) and not any(map(within, block["except"]))

    policies = [
        spec
        for spec in (each["spec"] for each in of_kind(variant, "NetworkPolicy"))
        if direction.title() in spec["policyTypes"]
        and component in selected(variant, spec["podSelector"])
    ]
    side = "from" if direction == "ingress" else "to"
    return not policies or any(
        (side not in rule or any(map(matches, rule[side])))
        and ("ports" not in rule or port in (each["port"] for each in rule["ports"]))
        for policy in policies
        for rule in policy.get(direction, ())
    )


@every_variant
def test_the_network_policies_allow_just_the_connections_that_are_made(variant):
    components = workloads(variant).keys()
    allowed = {
        (source, target, port)
        for source in components
        for target in components
        for port in (each["containerPort"] for each in container(variant, target).get("ports", ()))
        if admits(variant, "egress", source, target, port)
        and admits(variant, "ingress", target, source, port)
    }
    wanted = {(name, "nats", 4222) for name in (*SERVICES, "admin")} | {("nats", "nats", 6222)}
    indexing = {name for name in SERVICES if "PERDURE_DATABASE_URL" in environment(variant, name)}
    if "postgres" in components:
        wanted |= {(name, "postgres", 5432) for name in indexing}
    assert allowed == wanted

    public, private = map(ipaddress.ip_address, ("203.0.113.1", "10.1.2.3"))
    assert {c for c in components if admits(variant, "ingress", c, public, 8080)} == {"gateway"}
    assert admits(variant, "egress", "executor", public, 443)
    assert not any(admits(variant, "egress", c, private, 443) for c in components)
    reach_a_database = {c for c in components if admits(variant, "egress", c, private, 5432)}
    assert reach_a_database == (set() if "postgres" in components else indexing)


def test_production_has_no_single_pod_that_agents_depend_on():
    specs = workloads("production")
    assert specs["nats"]["replicas"] == 3
    assert pod("production", "nats")["affinity"]["podAntiAffinity"]
    assert environment("production", "oplog")["PERDURE_REPLICAS"] == "3"
    assert all(specs[name]["replicas"] > 1 for name in SERVICES if name != "executor")
    # A count here would undo the autoscaler's at each `kubectl apply`.
    assert "replicas" not in specs["executor"]
    (autoscaler,) = of_kind("production", "HorizontalPodAutoscaler")
    assert autoscaler["spec"]["minReplicas"] > 1
    assert [metric["resource"]["name"] for metric in autoscaler["spec"]["metrics"]] == ["cpu"]


def test_production_names_only_hosts_that_are_in_the_certificate():
    (name,) = (
        v["configMap"]["name"] for v in pod("production", "nats")["volumes"] if "configMap" in v
    )
    routes = config_map("production", name)["cluster.conf"].split('"nats://')[1:]
    scheme, _, server = environment("production", "gateway")["PERDURE_NATS_URL"].partition("://")
    assert (scheme, len(routes)) == ("tls", 3)
    assert {address.partition(":")[0] for address in (server, *routes)} <= set(NATS_NAMES)


def test_the_components_change_what_they_say():
    assert "postgres" not in workloads("everything")
    public = ipaddress.ip_address("203.0.113.1")
    assert admits("everything", "egress", "gateway", public, 443)
    assert not admits("production", "egress", "gateway", public, 443)
    assert "PERDURE_OIDC_CLIENT_SECRET" in environment("everything", "gateway")
    assert "database-url" not in secret_keys("everything", "oplog")
    (autoscaler,) = of_kind("everything", "HorizontalPodAutoscaler")
    assert [metric["type"] for metric in autoscaler["spec"]["metrics"]] == ["Resource", "Pods"]
    assert "namespaces" in environment("everything", "executor")["PERDURE_LAYERS_REQUIRED"]
