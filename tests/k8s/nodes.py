"""A throw-away cluster of one node: kind where Docker runs, and else cluster.sh."""

import json
import os
import shutil
import subprocess
import tempfile
import uuid
import zlib
from pathlib import Path

from tests.k8s import images, programs

# Each checkout has its own.
NAME = f"perdure-k8s-{zlib.crc32(bytes(programs.ROOT)):08x}"
STATE = Path(tempfile.gettempdir(), NAME)
# A file of each Debian package that a cluster without Docker needs.
_PACKAGE_OF = {
    **{name: name for name in ("buildah", "mmdebstrap", "containerd", "runc")},
    **{name: name for name in ("iptables", "conntrack", "openssl")},
    "/usr/lib/cni/bridge": "containernetworking-plugins",
    "ip": "iproute2",
    "gcc": "gcc libc6-dev",
}


def choose():
    docker = shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True)
    return Kind() if docker and docker.returncode == 0 and shutil.which("kind") else Bare()


class Node:
    """`on_node` is what precedes a command that runs on the node."""

    def run(self, *command, stdin=None):
        return subprocess.check_output([*self.on_node, *command], input=stdin, text=True)

    def ctr(self, *args):
        return self.run("ctr", "--namespace=k8s.io", *args)

    def containers(self):
        """The pid of each running container, by its id."""
        rows = (line.split() for line in self.ctr("tasks", "list").splitlines()[1:])
        return {name: int(pid) for name, pid, status in rows if status != "STOPPED"}

    def tag(self, image, name):
        """A pod that asks for `name` then gets `image`, and no registry is asked."""
        self.ctr("images", "tag", "--force", image, name)

    def write(self, path, text):
        self.run("install", "-D", "--mode=644", "/dev/stdin", path, stdin=text)


class Kind(Node):
    on_node = ("docker", "exec", "--interactive", f"{NAME}-control-plane")

    def __init__(self):
        self.images = {"perdure": images.PERDURE}
        path = f"{programs.kubectl().parent}:{os.environ['PATH']}"
        self._env = os.environ | {"KUBECONFIG": str(STATE / "kubeconfig"), "PATH": path}

    def up(self):
        images.build_with_docker()
        STATE.mkdir(mode=0o700)
        self._kind("create", "cluster", "--wait=5m")
        self._kind("load", "docker-image", images.PERDURE)

    def down(self):
        self._kind("delete", "cluster")
        shutil.rmtree(STATE, ignore_errors=True)

    def call(self, command):
        """Run a command where kubectl and the node's ports can be reached. Returns its status."""
        return subprocess.call(command, env=self._env)

    def provide_volumes(self, namespace, claims):
        """kind has a provisioner."""

    def _kind(self, *args):
        subprocess.run(["kind", *args, f"--name={NAME}"], env=self._env, check=True)


class Bare(Node):
    """The node is namespaces of this machine, and `call` enters them."""

    on_node = ()

    def __init__(self):
        self.images = {"perdure": images.PERDURE, **images.STAND_INS}

    def up(self):
        if missing := [package for file, package in _PACKAGE_OF.items() if not shutil.which(file)]:
            raise SystemExit(
                "The cluster needs Docker and kind, or else, as root: "
                f"apt-get install {' '.join(missing)}"
            )
        programs.kubectl()  # The tests need it, and on the node nothing can be downloaded.
        archives = images.build_without_a_registry()
        self._script("up").check_returncode()
        for archive in archives:
            self._script("load", archive).check_returncode()

    def down(self):
        self._script("down").check_returncode()

    def call(self, command):
        return self._script("exec", *command).returncode

    def provide_volumes(self, namespace, claims):
        """Empty ones, also where a namespace of this name has been before."""
        here = {"key": "kubernetes.io/hostname", "operator": "Exists"}
        for claim in claims:
            name = f"{claim}-{uuid.uuid4().hex[:8]}"
            folder = f"/var/lib/volumes/{name}"
            self.run("mkdir", "-p", folder)
            spec = {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "100Gi"},
                "claimRef": {"namespace": namespace, "name": claim},
                "local": {"path": folder},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            }
            head = {"apiVersion": "v1", "kind": "PersistentVolume"}
            volume = head | {"metadata": {"name": name}, "spec": spec}
            self.run("kubectl", "apply", "--filename=-", stdin=json.dumps(volume))

    def _script(self, *args):
        env = os.environ | {"K8S_STATE": str(STATE), "K8S_BIN": str(programs.node_programs())}
        return subprocess.run([Path(__file__).with_name("cluster.sh"), *args], env=env)
