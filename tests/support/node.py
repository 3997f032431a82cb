"""Node.js from conda-forge, and npm packages for it, installed once in the user's cache."""

import hashlib
import os
import shutil
import subprocess

from perdure_cli.servers.locate import cache_folder
from tests.support.installing import from_conda, once

CACHE = cache_folder().with_name("node")


def node():
    return from_conda(CACHE / "node-22", "nodejs 22.*") / "bin" / "node"


def node_modules(*packages):
    """The `node_modules` folder with these, each given as `name@version`."""
    programs = node().parent

    def install(folder):
        # The machine's own npm, if there is one, knows which registry to ask.
        npm = shutil.which("npm") or programs / "npm"
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run([npm, "install", *options, *packages], env=os.environ | path, check=True)

    name = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return once(CACHE / name, install) / "node_modules"
