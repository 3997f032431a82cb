"""An overlay on top of ours, as a user would write it."""

import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.k8s import programs

MANIFESTS = programs.ROOT / "deploy" / "k8s"


def render(overlay, components=(), **fields):
    """The text of the manifests. `fields` are the rest of the kustomization."""
    with tempfile.TemporaryDirectory() as folder:
        # kustomize takes no absolute path.
        manifests = os.path.relpath(MANIFESTS, Path(folder).resolve())
        kustomization = fields | {
            "resources": [f"{manifests}/overlays/{overlay}"],
            "components": [f"{manifests}/components/{name}" for name in components],
        }
        Path(folder, "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        command = [programs.kubectl(), "kustomize", folder]
        result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
