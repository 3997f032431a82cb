"""The images that the cluster runs. The builders' own caches keep the base and the dependencies."""

import shutil
import ssl
import subprocess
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
    context = _stand_ins_context()
    for target, image in {"python": _BASE, **STAND_INS}.items():
        _buildah(image, "--target", target, context)
    _buildah(PERDURE, "--file", _CONTAINERFILE, "--build-arg", f"BASE={_BASE}", ROOT)
    return [_archive(image) for image in (PERDURE, *STAND_INS.values())]


def _stand_ins_context():
    context = CACHE / "stand-ins"
    shutil.copytree(Path(__file__).with_name("stand-ins"), context, dirs_exist_ok=True)
    shutil.copy2(servers.require(servers.NATS).path, context)
    shutil.copy2(ssl.get_default_verify_paths().cafile, context / "ca-certificates.crt")
    if not (context / "debian.tar").exists():
        packages = "--include=python3-venv,ca-certificates,passwd"
        _run("mmdebstrap", "--variant=apt", packages, "bookworm", context / "draft.tar")
        (context / "draft.tar").rename(context / "debian.tar")
    return context


def _buildah(image, *args):
    options = ("--layers", "--pull-never", "--isolation=chroot", "--format=docker")
    _run("buildah", "build", *options, "--tag", image, *args)


def _archive(image):
    name = image.removeprefix("localhost/").partition(":")[0]
    identity = subprocess.check_output(["buildah", "images", "--quiet", image], text=True).strip()
    archive = CACHE / f"{name}.{identity}.tar"
    if not archive.exists():
        for old in CACHE.glob(f"{name}.*"):
            old.unlink()
        draft = archive.with_suffix(".draft")
        _run("buildah", "push", "--quiet", image, f"docker-archive:{draft}:{image}")
        draft.rename(archive)
    return archive


def _run(*command):
    subprocess.run(command, check=True)
