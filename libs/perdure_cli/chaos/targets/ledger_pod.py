"""The outside ledger as a pod, since a cluster can seldom reach the machine that drives it."""

import contextlib
import inspect
from collections.abc import AsyncIterator

from perdure._api import Document
from perdure_cli.chaos import ledger
from perdure_cli.chaos.targets.kubectl import Kubectl
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_contracts import limits

PORT = 7077

_NAME = "perdure-chaos-ledger"
_LABELS = {"app.kubernetes.io/name": _NAME}
_LIFE_SECONDS = 7 * 86400


@contextlib.asynccontextmanager
async def ledger_pod(kubectl: Kubectl, executor: Document) -> AsyncIterator[tuple[str, str]]:
    """Its name and its address. It borrows the image of the `executor` pod, for its Python."""
    pod = await kubectl.create(_pod(executor["spec"]))
    name = pod["metadata"]["name"]

    async def address() -> str:
        status = (await kubectl.get("pod", name))["status"]
        if status["phase"] != "Running":
            raise NotYet(f"The pod {name} is {status['phase']}")
        return str(status["podIP"])

    try:
        # Where no policy confines the executors, this one would: to the ledger alone.
        if await kubectl.run("get", "networkpolicy", "perdure-default", "--ignore-not-found"):
            await kubectl.create(_way_to(pod))
        yield name, await patiently(address, limits.CHAOS_HEAL_SECONDS)
    finally:
        await kubectl.run("delete", "pod", name, "--grace-period=1", "--wait=false")


def _pod(executor: Document) -> Document:
    borrowed = executor["containers"][0]
    resources = {"cpu": "100m", "memory": "128Mi"}
    container = {
        "name": "main",
        "image": borrowed["image"],
        "imagePullPolicy": borrowed["imagePullPolicy"],
        "command": ["python3", "-c", inspect.getsource(ledger), str(PORT)],
        "resources": {"requests": resources},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"{_NAME}-", "labels": _LABELS},
        "spec": {
            "containers": [container],
            "imagePullSecrets": executor.get("imagePullSecrets", []),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "automountServiceAccountToken": False,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        },
    }


def _way_to(pod: Document) -> Document:
    """A policy that the pod owns, so that it goes when the pod does."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    executors = {"app.kubernetes.io/part-of": "perdure", "app.kubernetes.io/component": "executor"}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
    way = {"to": [{"podSelector": {"matchLabels": _LABELS}}], "ports": [{"port": PORT}]}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {
            "podSelector": {"matchLabels": executors},
            "policyTypes": ["Egress"],
            "egress": [way],
        },
    }
