"""What needs no kustomize, and so can fail in `make test`."""

from pathlib import Path

import yaml

from perdure_cli.stack.services import SERVICES

BASE = Path(__file__).parents[3] / "deploy" / "k8s" / "base"


def test_every_service_has_a_deployment():
    resources = yaml.safe_load((BASE / "kustomization.yaml").read_text())["resources"]
    served = [
        document["spec"]["template"]["spec"]["containers"][0]["args"]
        for name in resources
        if name.startswith("services/")
        for document in yaml.safe_load_all((BASE / name).read_text())
        if document["kind"] == "Deployment"
    ]
    assert sorted(served) == [["serve", name] for name in sorted(SERVICES)], (
        "Copy a file in deploy/k8s/base/services, and list it in base/kustomization.yaml."
    )
