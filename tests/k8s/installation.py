"""perdure in one namespace of the test cluster, installed as docs/kubernetes.md says."""

import base64
import json
import os
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from perdure_cli.kubernetes.kubectl import kubectl
from tests.k8s.overlays import render
from tests.support.stack import PERDURE
from tests.support.waiting import until

OURS = "app.kubernetes.io/part-of=perdure"
COMPONENT = "app.kubernetes.io/component"
SECONDS = 600

_CLAIMS = ("data-perdure-postgres-0", *(f"data-perdure-nats-{n}" for n in range(3)))
_SCRAPE = """
import os, urllib.request as web
headers = {"Authorization": "Bearer " + os.environ["PERDURE_METRICS_TOKEN"]}
print(web.urlopen(web.Request("http://127.0.0.1:9090/metrics", headers=headers)).read().decode())
"""


def patch(target, op, path, value=None):
    return {"target": target, "patch": json.dumps([{"op": op, "path": path, "value": value}])}


class Installation:
    def __init__(self, node, namespace="perdure"):
        self.node = node
        self.namespace = namespace
        self.images = dict(node.images)

    def kubectl(self, *args, stdin=""):
        return kubectl(self.namespace, *args, stdin=stdin, seconds=SECONDS)

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "--output=json"))

    def install(self, overlay, components=(), patches=(), keys=None):
        if not self.kubectl("get", "namespace", self.namespace, "--ignore-not-found"):
            self.kubectl("create", "namespace", self.namespace, "--save-config")
        if keys:
            secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "perdure"}}
            self.kubectl("create", "--filename=-", stdin=json.dumps(secret | {"stringData": keys}))
        self.generate_secrets()
        self.provide_volumes()
        self.apply(overlay, components, patches)
        self.settle()

    def provide_volumes(self):
        self.node.provide_volumes(self.namespace, _CLAIMS)

    def generate_secrets(self):
        command = [*PERDURE, "kubernetes", "secrets", "--namespace", self.namespace, "--json"]
        return json.loads(subprocess.check_output(command))

    def apply(self, overlay, components=(), patches=()):
        # Callers come through the Service. A forwarded port would stay with one pod.
        door = patch(
            {"kind": "Service", "name": "perdure-gateway"}, "add", "/spec/type", "NodePort"
        )
        images = [
            dict(zip(("name", "newName", "newTag"), (name, *image.split(":")), strict=True))
            for name, image in self.images.items()
        ]
        fields = {"namespace": self.namespace, "images": images, "patches": [door, *patches]}
        self.kubectl("apply", "--filename=-", stdin=render(overlay, components, **fields))

    def settle(self):
        """Wait until each workload has just the pods that it should, all new and ready."""
        for workload in self.kubectl("get", "statefulset,deployment", "--output=name").split():
            self.kubectl("rollout", "status", workload)

        def settled():
            items = self.get("statefulset,deployment,pod", f"--selector={OURS}")["items"]
            pods = [item for item in items if item["kind"] == "Pod"]
            wanted = sum(item["spec"].get("replicas", 0) for item in items)
            return len(pods) == wanted and all(map(_is_ready, pods))

        until(settled, "the old pods to end and the new to be ready", timeout=SECONDS)

    def scale(self, replicas, *components):
        names = (f"perdure-{component}" for component in components)
        self.kubectl("scale", "deployment", *names, f"--replicas={replicas}")
        self.settle()

    def pods(self, component=None):
        selector = f"{COMPONENT}={component}" if component else OURS
        return self.get("pods", f"--selector={selector}")["items"]

    def metric(self, component, name):
        """Its value in each pod, summed over its labels."""
        values = []
        for pod in self.pods(component):
            text = self.kubectl("exec", pod["metadata"]["name"], "--", "python", "-c", _SCRAPE)
            samples = (one for each in text_string_to_metric_families(text) for one in each.samples)
            values.append(sum(sample.value for sample in samples if sample.name == name))
        return values

    def administer(self, *args, stdin=b""):
        """What `perdure` prints, when it is run in the admin pod."""
        self.scale(1, "admin")
        command = ["kubectl", "-n", self.namespace, "exec", "-i", "deployment/perdure-admin", "--"]
        printed = subprocess.check_output([*command, "perdure", *args], input=stdin)
        self.scale(0, "admin")
        return printed

    def secret(self, key):
        return base64.b64decode(self.get("secret", "perdure")["data"][key]).decode()

    def address(self):
        """The gateway's URL, and the admin token."""
        addresses = self.get("nodes")["items"][0]["status"]["addresses"]
        host = next(each["address"] for each in addresses if each["type"] == "InternalIP")
        port = self.get("service", "perdure-gateway")["spec"]["ports"][0]["nodePort"]
        return f"http://{host}:{port}", self.secret("admin-token")

    def cli(self, *args):
        """What `perdure` prints, when it is run outside the cluster."""
        url, token = self.address()
        env = os.environ | {"PERDURE_URL": url, "PERDURE_TOKEN": token}
        return subprocess.check_output([*PERDURE, *map(str, args)], env=env, text=True)

    def stop(self):
        self.kubectl("delete", "deployment,statefulset", "--all", "--cascade=foreground")

    def describe(self):
        """For a test that has failed."""
        parts = [self.kubectl("get", "pods"), self.kubectl("events", "--types=Warning")]
        options = ("--prefix", "--tail=30", "--ignore-errors")
        return "\n".join([*parts, self.kubectl("logs", f"--selector={OURS}", *options)])


def _is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]
