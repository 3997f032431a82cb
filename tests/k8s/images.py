"""The images that the cluster runs. The builders' own caches keep the base and the dependencies."""

import shutil
import ssl
import subprocess
import zlib
from pathlib import Path

from perdure_cli import servers
from tests.k8s.programs import CACHE, ROOT

PERDURE = "localhost/perdure:test"
STAND_INS = {name: f"localhost/perdure-stand-in-{name}:test" for name in ("nats", "postgres")}

_CONTAINERFILE = ROOT / "deploy" / "Containerfile"
_BASE = "localhost/perdure-stand-in-python:test"


def build_with_docker():
    _run("docker", "build", "--file", _CONTAINERFILE, "--tag", PERDURE, ROOT)


def build_without_a_registry():
    """The archives of perdure's image and of the stand-ins."""
    stand_ins = _stand_ins()
    _buildah(PERDURE, "--file", _CONTAINERFILE, "--build-arg", f"BASE={_BASE}", ROOT)
    return [_export(PERDURE, CACHE / "perdure.tar"), *stand_ins]


def _stand_ins():
    """Built once for each version of their recipe and of nats-server."""
    recipe, nats = Path(__file__).with_name("stand-ins"), servers.require(servers.NATS)
    version = zlib.crc32(b"".join(path.read_bytes() for path in sorted(recipe.iterdir())))
    archives = {name: CACHE / f"{name}-{nats.version}-{version:x}.tar" for name in STAND_INS}
    has_base = subprocess.run(["buildah", "images", _BASE], capture_output=True).returncode == 0
    if not (has_base and all(map(Path.exists, archives.values()))):
        context = _context(recipe, nats.path)
        _buildah(_BASE, "--target", "python", context)
        for name, image in STAND_INS.items():
            _buildah(image, "--target", name, context)
            _export(image, archives[name])
    return archives.values()


def _context(recipe, nats_server):
    context = shutil.copytree(recipe, CACHE / "stand-ins", dirs_exist_ok=True)
    shutil.copy2(nats_server, context)
    shutil.copy2(ssl.get_default_verify_paths().cafile, context / "ca-certificates.crt")
    if not (context / "debian.tar").exists():
        packages = "--include=python3-venv,ca-certificates,passwd"
        _run("mmdebstrap", "--variant=apt", packages, "bookworm", context / "draft.tar")
        (context / "draft.tar").rename(context / "debian.tar")
    return context


def _buildah(image, *args):
    options = ("--layers", "--pull-never", "--isolation=chroot", "--format=docker")
    _run("buildah", "build", *options, "--tag", image, *args)


def _export(image, archive):
    draft = archive.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    _run("buildah", "push", "--quiet", image, f"docker-archive:{draft}:{image}")
    return draft.rename(archive)


def _run(*command):
    subprocess.run(command, check=True)
