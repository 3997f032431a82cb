"""The outside programs that check and run the manifests, installed in the user's cache."""

import asyncio
import tempfile
from pathlib import Path

import rattler

from perdure_cli import servers
from perdure_cli.servers.conda import CHANNEL
from perdure_cli.servers.locate import cache_folder

ROOT = Path(__file__).parents[2]
CACHE = cache_folder().with_name("kubernetes")
KUBERNETES = "1.34"

_PROMTOOL = servers.Server(
    title="promtool",
    program="promtool",
    oldest=(2, 42),
    usual_folders=(),
    conda_package="prometheus",
    debian_suite="forky",
    debian_package="promtool",
    debian_folder="usr/bin",
)


def promtool():
    return servers.require(_PROMTOOL).path


def kubectl():
    """It has kustomize built in."""
    return _from_conda("client", f"kubernetes-client {KUBERNETES}.*") / "kubectl"


def node_programs():
    """The folder of what cluster.sh runs."""
    parts = (f"kubernetes-{part} {KUBERNETES}.*" for part in ("server", "node", "client"))
    return _from_conda("node", *parts, "etcd", "coredns")


def _from_conda(name, *specs):
    async def install(scratch):
        client = rattler.Client.default_client()
        gateway = rattler.Gateway(scratch / "index", client=client)
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], specs, gateway=gateway, virtual_packages=system)
        await rattler.install(
            records, prefix, cache_dir=scratch, client=client, show_progress=False
        )

    prefix = CACHE / f"{name}-{KUBERNETES}"
    if not (prefix / "whole").exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            asyncio.run(install(Path(scratch)))
        (prefix / "whole").touch()
    return prefix / "bin"


if __name__ == "__main__":
    print(kubectl(), promtool(), sep="\n")
