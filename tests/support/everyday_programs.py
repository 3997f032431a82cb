"""What a developer runs in the jail, from conda-forge, for a machine that lacks some of it."""

import os
import shutil
from pathlib import Path

from perdure_cli.servers.locate import cache_folder
from tests.support.installing import from_conda

_PROGRAMS = ("make", "cc", "npm", "ssh", "ssh-agent", "gpg", "gpg-agent")


def folder():
    # Root's tests run them as another user too, who cannot enter root's home.
    cache = cache_folder().parent if os.geteuid() else Path("/var/cache/perdure-tests")
    return from_conda(cache / "everyday", "make", "gcc", "nodejs 22.*", "openssh", "gnupg") / "bin"


if __name__ == "__main__":
    if not all(shutil.which(name, path=f"{os.defpath}:/usr/local/bin") for name in _PROGRAMS):
        folder()
